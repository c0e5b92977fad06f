import type { AgentDefinition } from "../agent-config.js";
import type { Reader } from "../reader.js";
import type { Node } from "../yaml/node.js";

/** What the checks beyond the schema look at. */
export interface Subject {
  agent: AgentDefinition;
  tree: Node;
  reader: Reader;
  /** Whether these top-level keys are whole. They are not in a partial file, or after an error, and would then mislead. */
  trusts(...keys: string[]): boolean;
}
