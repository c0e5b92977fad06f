import { defineBuiltin, parameters } from "./define.js";

const MAX_ENTRIES = 1000;

export const listTool = defineBuiltin<{ path?: string }>({
  name: "list",
  description: "List a folder. Folders end in /.",
  parameters: parameters({ path: { type: "string" } }),
  effect: "read",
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
