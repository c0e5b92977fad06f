import { createHash } from "node:crypto";
import fs from "node:fs";
import { type AgentDefinition, listAgentTree } from "../config/agent-config.js";
import { listNamedScripts } from "../config/named-scripts.js";
import { decodeText } from "../util/decode.js";
import { attempt } from "../util/errors.js";
import { unique } from "../util/json.js";

/** Changes with any edit to the files of the agent or its sub-agents, but not with their folder or their line ends. */
export function hashAgentFiles(top: AgentDefinition): string {
  const agents = listAgentTree(top);
  const files = agents.flatMap((agent) => [...agent.sources, ...listNamedScripts(agent)]);
  const texts = [
    ...files.flatMap((file) => attempt(() => decodeText(fs.readFileSync(file))) ?? []),
    ...agents.flatMap(({ skills }) => skills.map(({ instructions }) => instructions)),
  ];
  // A run on a copy of its root lists some files twice.
  return createHash("sha256")
    .update(JSON.stringify(unique(texts)))
    .digest("hex")
    .slice(0, 20);
}
