import path from "node:path";
import type { AgentDefinition } from "../config/agent-config.js";
import { isInside } from "../util/paths.js";

/** Points the agent at a copy of its root. None of its writable paths still leads into the original. */
export function moveRoot(agent: AgentDefinition, to: string, from = agent.config.sandbox.root): AgentDefinition {
  const { sandbox } = agent.config;
  const move = (file: string): string => (isInside(file, from) ? path.join(to, path.relative(from, file)) : file);
  const holdsRoot = (file: string): boolean => file !== from && isInside(from, file);
  const read = [...sandbox.read.map(move), ...sandbox.write.filter(holdsRoot)];
  const write = sandbox.write.filter((file) => !holdsRoot(file)).map(move);
  return {
    ...agent,
    copiedFrom: agent.copiedFrom ?? sandbox.root,
    config: { ...agent.config, sandbox: { ...sandbox, root: to, read, write } },
    subAgents: agent.subAgents.map((subAgent) => moveRoot(subAgent, to, from)),
  };
}
