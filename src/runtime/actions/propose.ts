// Checks a model's call or a workflow's step, and records it as a proposal.

import { randomUUID } from "node:crypto";
import path from "node:path";
import { describeActionTool } from "../../config/action-options.js";
import { type AgentDefinition, isWorkflow, listAgentTree, listAllSteps } from "../../config/agent-config.js";
import { readRuleSet } from "../../config/denials.js";
import type { Proposal } from "../../core/action-state.js";
import { getThreadOf, type JournalEvent } from "../../core/events.js";
import { fold, hasOnlyActionsLeft, listAgentChain, type RunState } from "../../core/state.js";
import type { CallSite, Thread } from "../../core/thread.js";
import type { Tool } from "../../core/tool.js";
import { checkToolPermission, type RuleSet } from "../../permissions/permissions.js";
import { changeAt, type JsonObject, mapStrings } from "../../util/json.js";
import { count } from "../../util/words.js";
import { type AgentContext, listPolicyRules } from "../agent/rights.js";
import { type ActionRun, DeclaredAction } from "./declared-action.js";

/** The agent or workflow that proposes, with the rules of its callers too. */
export type Proposer = Pick<AgentContext, "agent" | "inputs" | "rights" | "resources">;

const PROPOSED = { status: "proposed", note: "odd sends it once your work has succeeded. Do not repeat this call." };

/** Sub-agents run in parallel, so the proposals of a run take turns between the count against `max` and their record. */
const turns = new WeakMap<RunState, Promise<unknown>>();

/** The path stays the same if the project moves, and the top agent's also if its file is renamed. */
export const locateAgent = (agent: AgentDefinition, top: AgentDefinition): string =>
  agent === top ? "" : path.relative(path.dirname(top.file), agent.file);

/** An agent's `max` also counts the proposals of its sub-agents under the same name. */
function requireRoom({ name, file, position }: Proposal, { agent, resources }: Proposer, state: RunState): void {
  const { top } = resources.prepared;
  const [first] = listAgentChain(state, getThreadOf(position));
  for (const owner of listAgentTree(top)) {
    const max = Object.hasOwn(owner.config.actions, name) ? owner.config.actions[name]?.max : undefined;
    const below = listAgentTree(owner);
    if (!first || max === undefined || isWorkflow(owner) || !below.includes(agent)) continue;
    const files = [file, ...below.map((each) => locateAgent(each, top))];
    const counts = (other: Proposal): boolean => other.name === name && !other.isStep && files.includes(other.file);
    if (state.actions.countProposals(first.id, counts) >= max)
      throw new Error(`${name} can be proposed at most ${count(max, "time")}, and that has been done. The earlier calls stand.`);
  }
}

/** Throws an error that says what is wrong, in words for the model. `args` must already fit the action's schema. */
export async function propose(name: string, args: JsonObject, proposer: Proposer, site: CallSite): Promise<void> {
  const { agent, inputs, resources } = proposer;
  const { rules, expiresMs } = proposer.rights;
  const { thread, position } = site;
  const { state, redactor } = thread.log;
  const permission = checkToolPermission(name, rules);
  if (permission.kind === "deny") throw new Error(`Denied by the rule "${permission.rule}" in permissions.deny.`);
  const declared = new DeclaredAction(name, agent, inputs, resources);
  const isRead = ([input]: [string, unknown]): boolean => JSON.stringify(declared.config).includes(`inputs.${input}`);
  const written: Proposal = {
    position,
    name,
    agent: agent.config.name,
    file: locateAgent(agent, resources.prepared.top),
    args,
    ...(inputs !== resources.inputs.get(agent) && { inputs: Object.fromEntries(Object.entries(inputs).filter(isRead)) }),
    key: state.actions.get(position)?.proposal.key ?? randomUUID(),
    rules: permission.kind === "ask" ? permission.rules : [],
    ...(Number.isFinite(expiresMs) && { expiresMs }),
    ...(isWorkflow(agent) && { isStep: true }),
  };
  const { action, context } = await declared.bind(written, resources, site);
  const makeSafe = (value: unknown): unknown => mapStrings(value, context.makeSafe);
  const safe = action.markdown.reduce((value, field) => changeAt(value, field.split("."), makeSafe) as JsonObject, args);
  const proposal = { ...written, args: safe };
  // Making Markdown safe can join the pieces of a secret, or cut one.
  const both = JSON.stringify([args, safe]);
  if (redactor.text(both) !== both) throw new Error(`${name} was not proposed: its arguments hold a secret. Take that out.`);
  await declared.requireEndpoints(proposal);

  const record = async (): Promise<void> => {
    if (!proposal.isStep) requireRoom(proposal, proposer, state);
    await thread.record({ type: "action.proposed", ...proposal });
  };
  const recorded = (turns.get(state) ?? Promise.resolve()).then(record, record);
  turns.set(state, recorded);
  await recorded;
}

/** Builds the tool through which a model proposes an action. A step checks its `args` against the same tool. */
export async function buildActionTool(name: string, proposer: Proposer): Promise<Tool> {
  const declared = new DeclaredAction(name, proposer.agent, proposer.inputs, proposer.resources);
  const { action, setup } = await declared.open();
  return {
    ...describeActionTool(name, declared.config, action, setup.options),
    effect: "propose",
    checksFormats: true,
    async execute(args, { position, signal }) {
      const thread = proposer.resources.mainThread as Thread;
      // A resume repeats a call whose result was not recorded.
      if (!thread.log.state.actions.get(position)) await propose(name, args, proposer, { thread, position, signal });
      return PROPOSED;
    },
  };
}

/** Throws unless each action that may still be sent without a person has its variables. */
export async function requireActionVariables(resources: ActionRun, past: JournalEvent[] = []): Promise<void> {
  const state = fold(past);
  const left = hasOnlyActionsLeft(state) ? state.actions.due.map(({ proposal }) => proposal.name) : undefined;
  const visit = async (agent: AgentDefinition, above: RuleSet[]): Promise<void> => {
    const rules = [...above, readRuleSet(agent)];
    const { config } = agent;
    const stepActions = listAllSteps(config).flatMap((step) => (step.kind === "action" ? step.action : []));
    for (const name of isWorkflow(config) ? stepActions : Object.keys(config.actions)) {
      if (checkToolPermission(name, rules).kind !== "allow" || left?.includes(name) === false) continue;
      await new DeclaredAction(name, agent, resources.inputs.get(agent) ?? {}, resources).requireVariables();
    }
    for (const subAgent of agent.subAgents) await visit(subAgent, rules);
  };
  await visit(resources.prepared.top, [listPolicyRules(resources)]);
}
