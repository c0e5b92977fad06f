import { type AgentConfig, type AgentDefinition, withConfig } from "../config/agent-config.js";
import type { Files } from "../config/files.js";
import { relativePath } from "../util/files.js";

/** An agent as it is on one side of a change. */
export interface Version<Kind = AgentDefinition> {
  agent: Kind;
  files: Files;
  /** The agents above a sub-agent, from the top. Their root, rules and limits hold for it too. */
  callers?: AgentConfig[];
}

export const listCallChain = ({ callers = [], agent }: Version): AgentConfig[] => [...callers, agent.config];

/** The files that a reviewer of the change can see. */
export interface Checkout {
  holds(file: string): boolean;
  /** Why the two versions of a file cannot be compared, if there is a sign that they differ. */
  explainUnknown(file: string): string | undefined;
}

export interface Comparison<Kind = AgentDefinition> {
  before: Version<Kind>;
  after: Version<Kind>;
  cwd: string;
  checkout: Checkout;
  /** Whether a step of the workflow above may read this agent's output, or this workflow's result. */
  isOutputRead?: boolean;
}

/** Returns the comparison of a sub-agent as it runs: in its caller's root, whatever its own file says. */
export function enterSubAgent(outer: Comparison, from: AgentDefinition, to: AgentDefinition, isOutputRead: boolean): Comparison {
  const enter = (caller: Version, agent: AgentDefinition): Version => {
    const sandbox = { ...agent.config.sandbox, root: caller.agent.config.sandbox.root };
    return { agent: withConfig(agent, { sandbox }), files: caller.files, callers: listCallChain(caller) };
  };
  return { ...outer, before: enter(outer.before, from), after: enter(outer.after, to), isOutputRead };
}

export const shownPath = (file: string, { cwd }: Comparison): string => relativePath(cwd, file);

/** Reads a file with LF line ends, since git may check it out with other line ends than it has stored. */
export function readContent(file: string, files: Files): string | undefined {
  if (files.stat(file)?.isFolder !== false) return undefined;
  return Buffer.from(files.read(file)).toString("latin1").replaceAll("\r\n", "\n");
}

/** Returns the values in `sandbox.env`, by name. A variable that is only passed on has none. */
export function splitVariables(entries: string[]): Map<string, string | undefined> {
  return new Map(entries.map((entry) => entry.split(/=(.*)/s)).map(([name = "", value]) => [name, value]));
}
