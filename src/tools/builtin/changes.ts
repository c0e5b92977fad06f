import path from "node:path";
import { orUndefined } from "../../util/errors.js";
import { isInside } from "../../util/files.js";
import { count } from "../../util/words.js";
import { defineBuiltin, parameters, toHint } from "./define.js";

const MAX_NAMED_FILES = 50;
const INCOMPLETE = "The root is too large to follow what commands change, so only the changes of file tools are shown.";

export const changesTool = defineBuiltin<{ path?: string }>({
  name: "changes",
  description: "Get the diff of what this run has changed so far, without the user's own edits.",
  parameters: parameters([], { path: { type: "string", description: "Only this file or folder." } }),
  traits: { access: "read", targets: ["path"] },
  display: { subject: ({ path }) => path, summary: ({ files }) => count(Number(files), "file") },
  async execute({ path: written = "." }, { sandbox: { workspace }, listChanges, maySearch, maxResultBytes }) {
    const start = workspace.readable(written);
    // A diff shows a file's content, so it leaves out what this agent may not read.
    const isReadable = (file: string): boolean =>
      orUndefined(() => workspace.readable(file)) !== undefined &&
      !workspace.isRedacted(file) &&
      maySearch({ path: file, start });
    const { changes, isComplete } = await listChanges();
    const visible = changes.filter(({ paths }) => {
      const files = paths.map((name) => path.join(workspace.root, name));
      return files.some((file) => isInside(file, start)) && files.every(isReadable);
    });

    let diff = "";
    const omitted: string[] = [];
    for (const change of visible) {
      if (visible.length === 1 || Buffer.byteLength(diff + change.diff) <= maxResultBytes) diff += change.diff;
      else omitted.push(change.paths.at(-1) as string);
    }
    const named = omitted.slice(0, MAX_NAMED_FILES).join(", ") + (omitted.length > MAX_NAMED_FILES ? ", …" : "");
    const lacks = omitted.length > 0 && `The diff lacks ${count(omitted.length, "file")}. Ask for them by path: ${named}`;
    return { diff, files: visible.length, ...(lacks && { truncated: true }), ...toHint(lacks, !isComplete && INCOMPLETE) };
  },
});
