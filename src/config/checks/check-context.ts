import type { AgentDefinition } from "../agent-config.js";
import type { Problems } from "../diagnostic.js";
import type { Reader } from "../reader.js";
import type { Node } from "../yaml/node.js";

/** The input of the checks that run after schema validation. */
export interface CheckContext<Kind = AgentDefinition> {
  agent: Kind;
  tree: Node;
  reader: Reader;
  problems: Problems;
  /** Whether these top-level keys are complete. In a partial file or after an error they are not, and checks would mislead. */
  trusts(...keys: string[]): boolean;
}
