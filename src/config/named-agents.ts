import { isTestFile } from "./discover.js";
import type { LoadContext } from "./files.js";
import { Reader } from "./reader.js";
import { TEST_FORMAT } from "./schema/formats.js";
import { readTree } from "./yaml/tree.js";

/**
 * The agent files that a file runs as agents of their own, whether or not it is valid. `odd diff` covers each, wherever it is.
 * Sub-agents are not among them: they are part of their caller.
 */
export function listNamedAgents(file: string, where: LoadContext): string[] {
  const reader = new Reader(where);
  const source = isTestFile(file) ? reader.open(file) : undefined;
  const named = source && readTree(source, TEST_FORMAT.shape, "`agent:` and `tests:`", reader.problems)?.get("agent");
  return typeof named?.value === "string" ? [reader.resolveNodePath(named)] : [];
}
