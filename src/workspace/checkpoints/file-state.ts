import type fs from "node:fs";

export interface FileState {
  kind: "file" | "link" | "folder";
  mode: number;
  /** The hash of a file's bytes or of a link's target. It is empty for a folder. */
  content: string;
}

/** `name` is a path from the root, with `/`. A missing state means that nothing was there. */
export interface FileChange {
  name: string;
  before?: FileState;
  after?: FileState;
  /** Whether the person may have had a part in the change. */
  isMixed?: boolean;
}

export const isSameState = (a: FileState | undefined, b: FileState | undefined): boolean =>
  a?.kind === b?.kind && a?.mode === b?.mode && a?.content === b?.content;

export function createState(stats: fs.Stats, content: string): FileState {
  const kind = stats.isDirectory() ? "folder" : stats.isSymbolicLink() ? "link" : "file";
  return { kind, mode: kind === "link" ? 0 : stats.mode & 0o7777, content };
}

export const byName = (a: FileChange, b: FileChange): number => (a.name < b.name ? -1 : 1);

/** Lists the folders on the way to a name, outermost first. */
export const listParents = (name: string): string[] =>
  name.split("/").flatMap((_, index, parts) => (index ? [parts.slice(0, index).join("/")] : []));

/** Joins changes that were made one after another into one for each file. Folders come before what they hold. */
export function combineChanges(lists: FileChange[][]): FileChange[] {
  const latest = new Map<string, FileChange>();
  for (const change of lists.flat()) {
    const known = latest.get(change.name);
    const earlier = known && !isSameState(known.before, known.after) ? known : undefined;
    const isMixed = change.isMixed || (earlier && (earlier.isMixed || !isSameState(earlier.after, change.before)));
    latest.set(change.name, { ...change, before: (earlier ?? change).before, isMixed });
  }
  return [...latest.values()].filter(({ before, after }) => !isSameState(before, after)).sort(byName);
}
