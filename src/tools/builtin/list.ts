import { defineBuiltin, parameters } from "./define.js";
import { countListed } from "./display.js";

const MAX_ENTRIES = 1000;

export const listTool = defineBuiltin<{ path?: string }>({
  name: "list",
  description: "List a folder. Folders end in /.",
  parameters: parameters({ path: { type: "string" } }),
  traits: { access: "list", targets: ["path"] },
  display: { subject: ({ path }) => path, summary: (result) => countListed(result, "entries", "entry") },
  execute({ path = "." }, { sandbox }) {
    const entries = sandbox.workspace.list(path).map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
    entries.sort();
    if (entries.length <= MAX_ENTRIES) return { entries };
    return {
      entries: entries.slice(0, MAX_ENTRIES),
      truncated: true,
      hint: `There are ${entries.length}. Use find with a pattern.`,
    };
  },
});
