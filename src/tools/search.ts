import { attempt } from "../core/errors.js";
import { headOf } from "../core/truncate.js";
import { defineBuiltin, parameters } from "./builtin.js";
import { globTest, ripgrep, startOf } from "./ripgrep.js";

const MOST_MATCHES = 200;
const SHOWN_BYTES = 300;
/** Far more than is shown, so that a secret near the cut is still whole when it is redacted. */
const READ_BYTES = 8000;
const FLAGS = ["--with-filename", "--line-number", "--no-heading", "--crlf", "--sort=path", "--engine=auto"];

export const searchTool = defineBuiltin<{ pattern: string; path?: string; glob?: string }>({
  name: "search",
  description: "Search the lines of files by regular expression. Honours .gitignore.",
  parameters: parameters({ pattern: { type: "string" }, path: { type: "string" }, glob: { type: "string" } }, "pattern"),
  effect: "read",
  async execute({ pattern, path = ".", glob }, { sandbox: { workspace }, redactor, maySearch, signal, timeoutMs }) {
    const start = startOf(path, workspace);
    // Given to ripgrep, a glob would override .gitignore.
    const inGlob = glob ? await globTest(glob, start, workspace) : () => true;
    const isOpen = (file: string): boolean => inGlob(file) && attempt(() => workspace.readable(file)) === file && maySearch(file);
    const args = [...FLAGS, `--max-columns=${READ_BYTES}`, "--max-columns-preview", `--regexp=${pattern}`];
    const deadline = AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]);

    const matches: { path: string; line: number; text: string }[] = [];
    let current = { file: "", isOpen: false };
    for await (const records of ripgrep(args, start, workspace.root, /([^\0]*)\0(\d+):([^\n]*?)\r?\n/gy, deadline)) {
      for (const [file = "", line, whole = ""] of records) {
        if (file !== current.file) current = { file, isOpen: isOpen(file) };
        if (!current.isOpen) continue;
        if (matches.length === MOST_MATCHES)
          return { matches, truncated: true, hint: "There are more. Narrow the pattern, path or glob." };
        const text = redactor.text(whole);
        const shown = headOf(text, SHOWN_BYTES);
        matches.push({
          path: workspace.display(file),
          line: Number(line),
          text: shown.length < text.length ? `${shown}…` : text,
        });
      }
    }
    return { matches };
  },
});
