import { formatDuration } from "../../util/duration.js";
import { attempt } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { takeHead } from "../../util/truncate.js";
import { defineBuiltin, parameters, type Toolbox } from "./define.js";
import { countListed, describeQuery } from "./display.js";
import { globTest, nameFlags, resolveSearchStart, ripgrep } from "./ripgrep.js";

const MAX_MATCHES = 200;
const SHOWN_BYTES = 300;
/** Far more than is shown, so that a secret near the cut is still whole when it is redacted. */
const READ_BYTES = 8000;
const FLAGS = ["--with-filename", "--line-number", "--no-heading", "--crlf", "--sort=path", "--engine=auto"];
/** A file, a line's number and its text. It may follow ripgrep's note that the last file turned out to be binary. */
const MATCH = /(?:[^\0]*\(found "\\0" byte around offset \d+\)\r?\n)?([^\0]*)\0(\d+):([^\n]*?)\r?\n/gy;

type Query = { pattern: string; path?: string; glob?: string };

async function search({ pattern, path = ".", glob }: Query, toolbox: Toolbox, signal: AbortSignal): Promise<JsonObject> {
  if (/[\n\0]/.test(pattern))
    throw new Error("The pattern is matched against one line of text: it cannot hold a line end or a NUL.");
  const { workspace } = toolbox.sandbox;
  const start = resolveSearchStart(path, workspace);
  const inGlob = glob ? await globTest(glob, start, workspace) : () => true;
  const isOpen = (file: string): boolean =>
    inGlob(file) && attempt(() => workspace.readable(file)) === file && toolbox.maySearch({ path: file, start });
  const args = [...FLAGS, ...nameFlags(glob), `--max-columns=${READ_BYTES}`, "--max-columns-preview", `--regexp=${pattern}`];

  const matches: { path: string; line: number; text: string }[] = [];
  let current = { file: "", isOpen: false };
  for await (const records of ripgrep(args, start, workspace.root, MATCH, signal)) {
    for (const [file = "", line, whole = ""] of records) {
      if (file !== current.file) current = { file, isOpen: isOpen(file) };
      if (!current.isOpen) continue;
      if (matches.length === MAX_MATCHES) {
        return { matches, truncated: true, hint: "There are more. Narrow the pattern, path or glob." };
      }
      const text = toolbox.redactor.text(whole);
      const shown = takeHead(text, SHOWN_BYTES);
      matches.push({ path: workspace.display(file), line: Number(line), text: shown.length < text.length ? `${shown}…` : text });
    }
  }
  const spansLines = !matches.length && pattern.replaceAll("\\\\", "").includes("\\n");
  return { matches, ...(spansLines && { hint: "The pattern is matched against one line at a time, so \\n matches nothing." }) };
}

export const searchTool = defineBuiltin<Query>({
  name: "search",
  description: "Search the lines of files by regular expression. Honours .gitignore.",
  parameters: parameters({ pattern: { type: "string" }, path: { type: "string" }, glob: { type: "string" } }, "pattern"),
  traits: { access: "read", targets: ["path"] },
  display: { subject: describeQuery, summary: (result) => countListed(result, "matches", "match") },
  async execute(query, context) {
    const timeout = AbortSignal.timeout(context.timeoutMs);
    try {
      return await search(query, context, AbortSignal.any([context.signal, timeout]));
    } catch (error) {
      if (!timeout.aborted) throw error;
      throw new Error(
        `The search took more than ${formatDuration(context.timeoutMs)} (sandbox.timeout). Narrow the path or glob.`,
      );
    }
  },
});
