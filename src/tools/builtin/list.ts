import { countListed, defineBuiltin, parameters, TEXT } from "./define.js";

const MAX_ENTRIES = 1000;

export const listTool = defineBuiltin<{ path?: string }>({
  name: "list",
  description: "List a folder. Folders end in /.",
  parameters: parameters([], { path: TEXT }),
  traits: { access: "list", targets: ["path"] },
  display: { subject: ({ path }) => path, summary: (result) => countListed(result, "entries", "entry") },
  execute({ path = "." }, { sandbox }) {
    const entries = sandbox.workspace.list(path).map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
    entries.sort();
    if (entries.length <= MAX_ENTRIES) return { entries };
    const hint = `There are ${entries.length}. Use find with a pattern.`;
    return { entries: entries.slice(0, MAX_ENTRIES), truncated: true, hint };
  },
});
