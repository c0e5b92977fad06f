import { type AgentDefinition, isWorkflow } from "../../config/agent-config.js";
import { readRuleSet } from "../../config/denials.js";
import type { Limits } from "../../core/next-step.js";
import type { SubAgentResult } from "../../core/result.js";
import type { CallSite, Thread } from "../../core/thread.js";
import { BYTES_PER_TOKEN } from "../../core/tokens.js";
import { mayRedirect, maySearch, parsePolicyRules, type RuleSet } from "../../permissions/permissions.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { Toolbox } from "../../tools/builtin/define.js";
import { toMilliseconds } from "../../util/duration.js";
import { listLostVariables, toVariables } from "../../util/environment.js";
import { RESULT_BYTES } from "../../util/truncate.js";
import type { AgentRequest } from "../../workflow/agent-step.js";
import { measureExpiry } from "../approvals.js";
import { getAgentFolder } from "../guards/sandboxes.js";
import type { Inputs } from "../inputs.js";
import type { RunResources } from "../resources.js";
import { createScriptRunner } from "../script-runner.js";

/** One result may take this share of the window, or about a fifth with the slack that `capResult` allows for JSON. */
const RESULT_SHARE_OF_WINDOW = 1 / 6;

/** What an agent may do. Its sub-agents never get more. */
export interface Rights {
  sandbox: Sandbox;
  rules: RuleSet[];
  timeoutMs: number;
  /** How long a request of the agent can be answered. */
  expiresMs: number;
}

/** An agent or a workflow at one place of a run, with all that it gets there from its callers. */
export interface AgentContext<Definition extends AgentDefinition = AgentDefinition> {
  agent: Definition;
  resources: RunResources;
  rights: Rights;
  inputs: Inputs;
  /** Its sub-agents take their own inputs from these: the top agent's or a step's, with those that `delegate` calls have given. */
  inherited: Inputs;
  /** How many `delegate` calls are above the agent. */
  depth: number;
  limits: Limits;
  /** The id of the thread that the agent will run on. */
  thread: string;
  /** Runs a sub-agent on the thread that `position` names. Rejects if it cannot start, or if the signal aborts. */
  runAgent(request: AgentRequest, site: Pick<CallSite, "position" | "signal">): Promise<SubAgentResult>;
}

export const listPolicyRules = ({ prepared: { policy, top } }: Pick<RunResources, "prepared">): RuleSet =>
  parsePolicyRules(policy?.listAdded("deny", top) ?? [], policy?.listAdded("ask", top) ?? []);

/** Returns the rights that the agent's file asks for, limited to those of its caller. */
export function grantRights(definition: AgentDefinition, resources: RunResources, caller?: Rights): Rights {
  const { permissions, sandbox } = definition.config;
  return {
    sandbox: resources.sandboxes.for(definition, caller?.sandbox),
    rules: [...(caller?.rules ?? [listPolicyRules(resources)]), readRuleSet(definition)],
    timeoutMs: Math.min(toMilliseconds(sandbox.timeout), caller?.timeoutMs ?? Infinity),
    expiresMs: Math.min(measureExpiry(permissions), caller?.expiresMs ?? Infinity),
  };
}

/** Turns the rights into the form that tools, hooks and checks work with. */
export function createToolbox({ agent, rights, inputs, resources }: AgentContext): Toolbox {
  const { sandbox, rules, timeoutMs } = rights;
  const { prepared, runtime, approvals, sandboxes, checkpoints, runId } = resources;
  // The smallest window counts, since the history must also fit a fallback model.
  const window = Math.min(...(prepared.models.get(agent) ?? []).map(({ facts }) => facts.contextWindow));
  const commandEnv = { ODD_AGENT_DIR: getAgentFolder(agent), ODD_RUN_ID: runId, ...toVariables("INPUT", inputs) };
  return {
    sandbox,
    timeoutMs,
    maxResultBytes: Math.min(RESULT_BYTES, Math.floor(window * RESULT_SHARE_OF_WINDOW * BYTES_PER_TOKEN)),
    redactor: prepared.redactor,
    env: runtime.env,
    commandEnv,
    notices: [],
    async listChanges() {
      const { listRunChanges } = await import("../changes/run-changes.js");
      return { changes: await listRunChanges(resources, resources.mainThread as Thread), isComplete: !checkpoints.isIncomplete };
    },
    runScript: createScriptRunner({
      sandboxes,
      sandbox,
      isWorkflow: isWorkflow(agent),
      commandEnv,
      timeoutMs,
      checkpoints,
      lostVariables: listLostVariables("INPUT", inputs),
    }),
    mayRedirect: (from, to) => mayRedirect(from, to, rules, approvals.isAlwaysAllowed),
    maySearch: (file) => maySearch(file, rules, sandbox.workspace, approvals.isAlwaysAllowed),
  };
}
