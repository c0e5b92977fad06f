import { formatDuration } from "../../util/duration.js";
import { orUndefined } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { takeHead } from "../../util/truncate.js";
import { count } from "../../util/words.js";
import { countListed, defineBuiltin, parameters, TEXT, type Toolbox, toHint } from "./define.js";
import { describeQuery, explainIgnoredGlob, globTest, nameFlags, openScope, ripgrep, type Scope } from "./ripgrep.js";

const MAX_MATCHES = 200;
const MAX_CONTEXT = 50;
const SHOWN_BYTES = 300;
/** Far more is read than is shown, so that a secret near the cut is still whole when it is redacted. */
const READ_BYTES = 8000;
const FLAGS = ["--with-filename", "--crlf", "--engine=auto"];
const LINE_FLAGS = ["--line-number", "--no-heading", "--sort=path", `--max-columns=${READ_BYTES}`, "--max-columns-preview"];
/** A record has a file and the number of its lines that match. */
const COUNT = /([^\0]*)\0(\d+)\r?\n/gy;
/**
 * A record has a file, a line's number, `:` for a match or `-` for context, and the text.
 * It may follow ripgrep's note that the last file turned out to be binary.
 */
const MATCH = /(?:[^\0]*\(found "\\0" byte around offset \d+\)\r?\n)?([^\0]*)\0(\d+)([:-])([^\n]*?)\r?\n/gy;

type Query = {
  pattern: string;
  path?: string;
  glob?: string;
  context?: number;
  ignore_case?: boolean;
  literal?: boolean;
  files_only?: boolean;
};
type Match = { path: string; line: number; text: string; before?: string[]; after?: string[] };

/** `isOpen` says whether the search may report a file. */
type Search = Scope & { flags: string[]; isOpen(file: string): boolean };

/** Lists the files that match, with the most matching lines first. */
async function countMatches(search: Search): Promise<{ path: string; count: number }[]> {
  const files: { path: string; count: number }[] = [];
  for await (const records of ripgrep([...search.flags, "--count"], COUNT, search)) {
    for (const [file = "", lines] of records)
      if (search.isOpen(file)) files.push({ path: search.workspace.display(file), count: Number(lines) });
  }
  return files.sort((a, b) => b.count - a.count || (a.path < b.path ? -1 : 1));
}

async function searchFiles(search: Search, { maxResultBytes }: Toolbox) {
  const all = await countMatches(search);
  let bytes = 0;
  const files = all.slice(0, MAX_MATCHES).filter((file) => {
    bytes += Buffer.byteLength(JSON.stringify(file));
    return bytes <= maxResultBytes;
  });
  if (files.length === all.length) return { files };
  return { files, truncated: true, hint: `There are matches in ${count(all.length, "file")}. Narrow the pattern, path or glob.` };
}

async function searchLines(search: Search, { redactor, maxResultBytes }: Toolbox, context: number) {
  const around = context ? [`--context=${context}`, "--no-context-separator"] : [];
  const matches: Match[] = [];
  let current: { file: string; isOpen: boolean; last?: Match; before: string[] } = { file: "", isOpen: false, before: [] };
  let bytes = 0;
  for await (const records of ripgrep([...search.flags, ...LINE_FLAGS, ...around], MATCH, search)) {
    for (const [file = "", number, separator, whole = ""] of records) {
      if (file !== current.file) current = { file, isOpen: search.isOpen(file), before: [] };
      if (!current.isOpen) continue;
      const redacted = redactor.text(whole);
      const head = takeHead(redacted, SHOWN_BYTES);
      const [line, text] = [Number(number), head.length < redacted.length ? `${head}…` : redacted];
      const { last, before } = current;
      if (separator === "-") {
        // A line between two matches is shown once.
        if (last && line - last.line <= context) last.after = [...(last.after ?? []), text];
        else before.push(text);
        bytes += Buffer.byteLength(text) + 3;
        continue;
      }
      if (matches.length === MAX_MATCHES || (matches.length && bytes > maxResultBytes)) {
        const files = count((await countMatches(search)).length, "file");
        const hint = `There are more, in ${files} in all. Narrow the pattern, path or glob, or use files_only.`;
        return { matches, truncated: true, hint };
      }
      const match = { path: search.workspace.display(file), line, text };
      bytes += Buffer.byteLength(JSON.stringify(match));
      current.last = before.length ? { ...match, before: before.splice(0) } : match;
      matches.push(current.last);
    }
  }
  const invalid = matches.find(({ text }) => text.includes("\ufffd"));
  return { matches, ...toHint(invalid && `${invalid.path} may not be UTF-8: \ufffd stands for bytes that are not.`) };
}

async function runSearch(query: Query, toolbox: Toolbox, signal: AbortSignal): Promise<JsonObject> {
  const { pattern, path = ".", glob, context = 0, ignore_case, literal } = query;
  if (/[\n\0]/.test(pattern))
    throw new Error("The pattern is matched against one line of text: it cannot hold a line end or a NUL.");
  const { workspace } = toolbox.sandbox;
  const scope = openScope(path, workspace, signal);
  const inGlob = glob ? await globTest(glob, scope) : () => true;
  const isOpen = (file: string): boolean =>
    inGlob(file) &&
    orUndefined(() => workspace.readable(file)) === file &&
    !workspace.isRedacted(file) &&
    toolbox.maySearch({ path: file, start: scope.start });
  const modes = [...(ignore_case ? ["--ignore-case"] : []), ...(literal ? ["--fixed-strings"] : [])];
  const search = { ...scope, isOpen, flags: [...FLAGS, ...nameFlags(glob), ...modes, `--regexp=${pattern}`] };
  const result = await (query.files_only ? searchFiles : searchLines)(search, toolbox, Math.min(context, MAX_CONTEXT));
  if (("files" in result ? result.files : result.matches).length) return result;

  if (!literal && pattern.replaceAll("\\\\", "").includes("\\n"))
    return { ...result, hint: "The pattern is matched against one line at a time, so \\n matches nothing." };
  return { ...result, ...toHint(glob && (await explainIgnoredGlob(glob, scope))) };
}

export const searchTool = defineBuiltin<Query>({
  name: "search",
  description: "Search the lines of files by regular expression. Honours .gitignore.",
  parameters: parameters(["pattern"], {
    pattern: TEXT,
    path: TEXT,
    glob: TEXT,
    context: { type: "integer", minimum: 0, description: "Lines around each match." },
    ignore_case: { type: "boolean" },
    literal: { type: "boolean", description: "The pattern is plain text." },
    files_only: { type: "boolean", description: "Only count the matches of each file." },
  }),
  traits: { access: "read", targets: ["path"] },
  display: {
    subject: describeQuery,
    summary: (result) => (result.files ? countListed(result, "files", "file") : countListed(result, "matches", "match")),
  },
  async execute(query, context) {
    const timeout = AbortSignal.timeout(context.timeoutMs);
    const tooSlow = `The search took more than ${formatDuration(context.timeoutMs)} (sandbox.timeout). Narrow the path or glob.`;
    return runSearch(query, context, AbortSignal.any([context.signal, timeout])).catch((error: unknown) => {
      throw timeout.aborted ? new Error(tooSlow) : error;
    });
  },
});
