import path from "node:path";
import type { AgentDefinition, CommonConfig, ModelAgent, WorkflowDefinition } from "../config/agent-config.js";
import { isWorkflow, SELF } from "../config/agent-config.js";
import { changed, narrows, under, type Verdict, widens } from "./change.js";
import { byKey, byName, type Comparers, isNeutral, reworded } from "./comparers.js";
import { comparePrograms, listCommands } from "./programs.js";
import { compareAgentReads } from "./reads.js";
import { compareActions, compareNotify } from "./rules/actions.js";
import { compareScripts, HOOK_COMPARERS, LIMIT_COMPARERS, PERMISSION_COMPARERS } from "./rules/guards.js";
import { compareInputs } from "./rules/inputs.js";
import { compareFallbacks, ROUTE_COMPARERS } from "./rules/models.js";
import { compareOutput } from "./rules/output.js";
import { SANDBOX_COMPARERS } from "./rules/sandbox.js";
import { compareSteps, pairStepAgents } from "./rules/steps.js";
import { compareServers, compareSkills, compareTools } from "./rules/tools.js";
import { type Comparison, enterSubAgent, type Version } from "./version.js";

function compareDelegates(before: string[], after: string[], comparison: Comparison): Verdict[] {
  const named = ({ agent }: Version, written: string[]): Record<string, AgentDefinition | undefined> => ({
    ...(written.includes(SELF) && { [SELF]: undefined }),
    ...Object.fromEntries(agent.subAgents.map((each) => [each.config.name, each])),
  });
  return byName(named(comparison.before, before), named(comparison.after, after), {
    added: (name) => widens(`may delegate to ${name}`),
    removed: (name) => narrows(`no longer delegates to ${name}`),
    kept: (from, to) => (from && to ? compareAgents(enterSubAgent(comparison, from, to, false)) : []),
  });
}

/** Two files that are compared differ in their names anyway. */
const isNamedByFile = ({ agent }: Version): boolean => agent.config.name === path.parse(agent.file).name;

const COMMON_COMPARERS: Comparers<CommonConfig> = {
  name: (old, now, { before, after }) => (isNamedByFile(before) && isNamedByFile(after) ? [] : isNeutral(old, now)),
  description: reworded,
  task: reworded,
  inputs: compareInputs,
  actions: compareActions,
  sandbox: byKey(SANDBOX_COMPARERS),
  permissions: byKey(PERMISSION_COMPARERS),
  limits: byKey(LIMIT_COMPARERS),
  checkpoints: isNeutral,
  notify: compareNotify,
};

/** This table says what a change to each key of an agent means. In doubt, a change widens. */
export const AGENT_COMPARERS: Comparers<ModelAgent["config"], Comparison<ModelAgent>> = {
  ...ROUTE_COMPARERS,
  fallback: compareFallbacks,
  system_prompt: reworded,
  prompt_parts: (before, after) => {
    const [old, now] = [before, after].map((parts) => parts?.map((part) => part.if ?? "always"));
    return isNeutral(old, now);
  },
  agents_md: isNeutral,
  tools: compareTools,
  mcp: compareServers,
  skills: (_before, _after, comparison) => compareSkills(comparison),
  agents: compareDelegates,
  ...COMMON_COMPARERS,
  hooks: byKey(HOOK_COMPARERS),
  output: compareOutput,
  checks: compareScripts,
  compaction: isNeutral,
};

export const WORKFLOW_COMPARERS: Comparers<WorkflowDefinition["config"], Comparison<WorkflowDefinition>> = {
  ...COMMON_COMPARERS,
  steps: (_before, _after, comparison) => compareSteps(comparison),
  // A caller's conditions and scripts may read the result.
  result: (before, after, comparison) => changed(comparison.after.callers ? "widens" : "neutral", before, after),
};

function compareKeys(comparison: Comparison): Verdict[] {
  const [old, now] = [comparison.before.agent, comparison.after.agent];
  if (!isWorkflow(old) && !isWorkflow(now))
    return byKey(AGENT_COMPARERS)(old.config, now.config, comparison as Comparison<ModelAgent>);
  if (isWorkflow(old) && isWorkflow(now)) {
    // An agent that comes or goes with its step is judged as a step.
    const inAgents = pairStepAgents(old, now, comparison.isOutputRead).flatMap(({ from, to, isOutputRead }) =>
      under(`agents.${to.config.name}`, compareAgents(enterSubAgent(comparison, from, to, isOutputRead))),
    );
    return [...inAgents, ...byKey(WORKFLOW_COMPARERS)(old.config, now.config, comparison as Comparison<WorkflowDefinition>)];
  }
  const kind = isWorkflow(old) ? "is no longer a workflow: a model chooses the steps" : "is now a workflow, and runs its steps";
  return [...byKey(COMMON_COMPARERS)(old.config, now.config, comparison), ...under("steps", [widens(kind)])];
}

/** Compares resolved agents, so a change in a base file, a prompt or a sub-agent counts, and one of spelling does not. */
export function compareAgents(comparison: Comparison): Verdict[] {
  const programs = comparePrograms(listCommands(comparison.before), listCommands(comparison.after), comparison);
  return [...compareKeys(comparison), ...under("run", programs), ...under("files", compareAgentReads(comparison))];
}
