// What a run has changed so far, whether it works in place or on a copy.
import type { CallSite, Thread } from "../../core/thread.js";
import type { FileChange } from "../../core/tool.js";
import type { RequestDraft } from "../approvals.js";
import type { RunResources } from "../resources.js";
import { type ChangedFile, diffFile, listChangedFiles } from "./undo.js";

/** The encoded bytes of a binary file, up to the next file of a patch. */
const BINARY_HUNKS = /^GIT binary patch\n(?:(?!diff --git ).*\n)*/gm;
/** This takes the place of a hash while the run has changed nothing, since a person's own edits then do not matter. */
const UNCHANGED = "unchanged";
const NOT_SHOWN = "Binary or large files differ\n";

const formatMode = ({ kind, mode }: NonNullable<ChangedFile["now"]>): string =>
  kind === "link" ? "120000" : mode & 0o100 ? "100755" : "100644";

/** Formats one file as git would. A name with a line break is quoted, so that it cannot pass for a part of the diff. */
async function formatChange({ name, before, now }: ChangedFile): Promise<string> {
  const [a, b] = [`a/${name}`, `b/${name}`].map((each) => (/[\p{Cc}"\\]/u.test(each) ? JSON.stringify(each) : each));
  const [oldMode, newMode] = [before, now].map((version) => version && formatMode(version));
  const lines = [`diff --git ${a} ${b}`];
  if (!before) lines.push(`new file mode ${newMode}`);
  else if (!now) lines.push(`deleted file mode ${oldMode}`);
  else if (oldMode !== newMode) lines.push(`old mode ${oldMode}`, `new mode ${newMode}`);
  const { hunks } = await diffFile({ name, before, now });
  if (hunks) lines.push(`--- ${before ? a : "/dev/null"}`, `+++ ${now ? b : "/dev/null"}`, hunks);
  return `${lines.join("\n")}\n${hunks === undefined ? NOT_SHOWN : ""}`;
}

/** Returns a unified diff of the run's own changes, for people and models to read. It is redacted, and empty if there are none. */
async function diffRunChanges({ copy, checkpoints }: RunResources, { log }: Thread): Promise<string> {
  if (copy?.collectPatch) return (await copy.collectPatch([...log.state.writtenFiles])).patch.replace(BINARY_HUNKS, NOT_SHOWN);
  let diff = "";
  for (const file of await listChangedFiles(await checkpoints.load())) diff += await formatChange(file);
  return log.redactor.text(diff);
}

/** Returns the parts of an approval step's request that tie it to the files. */
export function bindToChanges(resources: RunResources, site: CallSite): Pick<RequestDraft, "hashTarget" | "diffChanges"> {
  const { thread, position, signal } = site;
  const { checkpoints } = resources;
  const diffChanges = async (): Promise<string | undefined> => (await diffRunChanges(resources, thread)) || undefined;
  const hashTarget = async (): Promise<string> => {
    // The journal may have come to a machine without the run's checkpoints, so an earlier request also shows that it changed files.
    const earlier = thread.log.state.approvals.open.get(position)?.targetHash ?? UNCHANGED;
    const hasChanges = earlier !== UNCHANGED || checkpoints.isIncomplete || (await diffChanges()) !== undefined;
    return hasChanges ? (await checkpoints.load()).hashRoot(checkpoints.getScope(), signal) : UNCHANGED;
  };
  return { diffChanges, hashTarget };
}

const C_ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** Reads a name as git quotes it, where an octal escape stands for one byte. */
function unquote(name: string): string {
  if (!name.startsWith('"')) return name;
  const bytes = Buffer.from(name.slice(1, -1)).toString("latin1");
  const read = (_: string, escaped: string): string =>
    escaped.length > 1
      ? String.fromCharCode(Number.parseInt(escaped.replace("u", ""), escaped[0] === "u" ? 16 : 8))
      : (C_ESCAPES[escaped] ?? escaped);
  return Buffer.from(bytes.replace(/\\([0-7]{3}|u[\da-f]{4}|.)/g, read), "latin1").toString();
}

/** Splits the run's diff by file. */
export async function listRunChanges(resources: RunResources, thread: Thread): Promise<FileChange[]> {
  const parts = (await diffRunChanges(resources, thread)).split(/(?<=\n)(?=diff --git )/).filter(Boolean);
  return parts.map((diff) => {
    // odd's diffs know no renames, so a file's first line has the same name twice, with spaces or not.
    const names = diff.slice("diff --git ".length, diff.indexOf("\n"));
    return { diff, paths: [unquote(names.slice(0, names.length >> 1)).slice("a/".length)] };
  });
}
