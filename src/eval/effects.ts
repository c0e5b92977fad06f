// Refuses an evaluation whose attempts or judges could act in the real world.
import { type AgentDefinition, listModelAgents, listToolNames, withConfig } from "../config/agent-config.js";
import { listDenials } from "../config/denials.js";
import type { Tool } from "../core/tool.js";
import type { JobRunner } from "../jobs/job-runner.js";
import { namesTool } from "../permissions/rule.js";
import { refuseEffects } from "../runtime/guards/effects.js";
import { RunResources } from "../runtime/resources.js";
import { UserError } from "../util/errors.js";
import type { JsonObject } from "../util/json.js";
import { joinWords } from "../util/words.js";
import type { Arm } from "./arms.js";

/** Returns the agent with nothing that it can write. */
export function confine(agent: AgentDefinition): AgentDefinition {
  const { sandbox } = agent.config;
  return withConfig(agent, { sandbox: { ...sandbox, read_only: true, read: [...sandbox.read, ...sandbox.write], write: [] } });
}

/** Gives the tools back, unless one is an MCP tool that is neither marked read-only nor denied. */
export function refuseWritingTools(tools: Tool[], agent: AgentDefinition): Tool[] {
  const { config } = agent;
  const own = listToolNames(config);
  const denials = listDenials(agent).filter(({ pattern, exceptions }) => !pattern && !exceptions.length);
  const writing = tools
    .filter(({ name, effect }) => !own.includes(name) && effect !== "read" && !denials.some((rule) => namesTool(rule, name)))
    .map(({ name }) => name);
  if (!writing.length) return tools;
  throw new UserError(
    `"${config.name}" has MCP tools that are not marked read-only, and so may have real effects: ${joinWords(writing, "and")}.`,
    "Pass --allow-effects, or leave them out with the server's `tools`.",
  );
}

/** Starts the servers of the agent and its sub-agents once, with nothing to write, so that a refusal precedes any request. */
async function inspectServers({ prepared, options }: JobRunner, inputs: JsonObject): Promise<void> {
  const top = confine(prepared.top);
  const agents = listModelAgents(top).filter(({ config }) => Object.keys(config.mcp).length);
  if (!agents.length) return;
  const resources = new RunResources({ ...prepared, top }, { ...options.settings, inputs }, options.runtime, "");
  const { sandboxes, servers } = resources;
  try {
    for (const agent of agents) {
      const sandbox = sandboxes.for(agent, agent === top ? undefined : sandboxes.for(top));
      // A server that does not start here is left to the attempts, which check its tools too.
      const started = await servers.startFor(agent, resources.inputs.get(agent) ?? {}, sandbox).catch(() => undefined);
      refuseWritingTools(started?.tools ?? [], agent);
    }
  } finally {
    await resources.close();
  }
}

/** `hasScripts` is true if a score runs a script, which has the sandbox of the first arm. */
export async function requireNoEffects(arms: Arm[], judges: JobRunner[], hasScripts: boolean): Promise<void> {
  for (const { prepared, options } of [...arms.map(({ runner }) => runner), ...judges]) {
    const isScored = hasScripts && prepared === arms[0]?.runner.prepared;
    refuseEffects(prepared.top, { settings: options.settings, hasScripts: isScored, variables: prepared.variables });
  }
  for (const { runner, rows } of arms) await inspectServers(runner, rows[0]?.inputs ?? {});
  // A judge's required inputs come from an attempt, so the servers of such a judge are checked only when it runs.
  for (const judge of judges)
    if (Object.values(judge.prepared.top.config.inputs).every((input) => input.default !== undefined))
      await inspectServers(judge, {});
}
