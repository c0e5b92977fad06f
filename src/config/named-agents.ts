import { isEvalFile, isTestFile } from "./discover.js";
import type { LoadContext } from "./files.js";
import { Reader } from "./reader.js";
import { EVAL_FORMAT, TEST_FORMAT } from "./schema/formats.js";
import { readTree } from "./yaml/tree.js";

/**
 * Lists the agent files that a test file or an evaluation runs, whether or not it is valid. `odd diff` covers each, wherever it is.
 * The judges of an evaluation come last. Sub-agents are not among them: they are part of their caller.
 */
export function listNamedAgents(file: string, where: LoadContext): string[] {
  const reader = new Reader(where);
  const source = isTestFile(file) || isEvalFile(file) ? reader.open(file) : undefined;
  const tree = source && readTree(source, (isTestFile(file) ? TEST_FORMAT : EVAL_FORMAT).shape, "`agent:`", reader.problems);
  const owners = tree ? [tree, ...tree.valuesAt("scores")] : [];
  const named = owners.flatMap((owner) => owner.get("agent") ?? []).filter(({ value }) => typeof value === "string");
  return named.map((node) => reader.resolveNodePath(node));
}
