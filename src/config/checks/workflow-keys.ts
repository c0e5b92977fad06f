import type { Problems } from "../diagnostic.js";
import { AGENT_FORMAT } from "../schema/formats.js";
import type { Node } from "../yaml/node.js";

const WORKFLOW_KEYS = [
  ...["steps", "result", "version", "name", "description", "extends", "partial"],
  ...["inputs", "task", "sandbox", "permissions", "limits", "checkpoints"],
];

/** Removes the keys that belong to the other kind of file. They are errors in `file` itself, and a base may have them. */
export function removeForeignKeys(file: string, tree: Node, problems: Problems): void {
  const isWorkflow = tree.get("steps") !== undefined;
  if (!isWorkflow && (!tree.get("result") || tree.get("partial") || tree.get("extends"))) return;
  const isForeign = (key: string): boolean =>
    isWorkflow ? AGENT_FORMAT.shape.keys.includes(key) && !WORKFLOW_KEYS.includes(key) : key === "result";
  const foreign = tree.entries.filter(([key]) => isForeign(key));
  for (const [key, { keyPlace }] of foreign) {
    if (keyPlace?.source.file !== file) continue;
    const [message, hint] = isWorkflow
      ? [`a workflow has no model, so it cannot have "${key}"`, "move it to the file of a step's agent"]
      : ['"result" is for a workflow', 'add "steps", or describe an agent\'s answer under "output"'];
    problems.error(keyPlace, "misplaced-key", message, hint);
  }
  tree.remove(new Set(foreign.map(([, node]) => node)));
}
