import type { AgentDefinition, InputValue, WorkflowDefinition } from "../config/agent-config.js";
import { type AgentStep, mayReadOutput, type QuestionStep, type ScriptStep, type Step } from "../config/steps.js";
import type { Decision, NewRequest } from "../core/approval.js";
import type { RunError, SubAgentResult } from "../core/result.js";
import type { StepEnding } from "../core/step-state.js";
import type { CallSite } from "../core/thread.js";
import { fillText, fillValue, type Scope } from "../expressions/evaluate.js";
import type { Toolbox } from "../tools/builtin/define.js";
import { errorMessage, UserError } from "../util/errors.js";
import type { JsonObject } from "../util/json.js";
import { formatCommand } from "../util/plain-text.js";
import { type AgentRequest, buildAgentRequest } from "./agent-step.js";
import { countTailBytes, fillScript, findOutputLimit, readScriptResult } from "./script.js";
import { buildScope, createFailure, findRecord, type StepRun, type WorkflowState } from "./state.js";

/** What an action step asks for, with its arguments filled in. */
export interface ActionCall {
  name: string;
  args: JsonObject;
  /** Whether another step reads the response. */
  isOutputRead: boolean;
}

/** A workflow, with what its steps need from the runtime. */
export interface Workflow extends Pick<WorkflowState, "inputs" | "run"> {
  definition: WorkflowDefinition;
  /** Its agents get those of these inputs that they declare, unless a step gives another value. */
  inherited: Record<string, InputValue>;
  toolbox: Toolbox;
  /** Returns the variables that depend on the file in which a script is written. */
  getScriptEnv(step: ScriptStep): Record<string, string>;
  runAgent(request: AgentRequest, site: CallSite): Promise<SubAgentResult>;
  /** Ends the MCP servers that the step at this position has kept for its items. */
  releaseServers(position: string): Promise<void>;
  sendAction(call: ActionCall, site: CallSite): Promise<StepAttempt>;
  /** Only the request of an approval step covers the run's file changes, and not that of a script which may run twice. */
  obtainDecision(request: NewRequest, site: CallSite, kind: Step["kind"]): Promise<Decision | "waiting">;
  /** A caller may supply this in place of `attemptStep`. */
  stepRunner?: StepRunner;
}

/** How one attempt at a step ended. Without an error, the step is done or skipped. */
export type StepAttempt = { result?: JsonObject; error?: RunError; isSkipped?: boolean } | "waiting";

export type StepRunner = typeof attemptStep;

const failWith = (message: string, result?: JsonObject): StepAttempt => ({ result, error: { kind: "step", message } });

const getAgent = ({ agent }: AgentStep, { subAgents }: AgentDefinition): AgentDefinition => subAgents[agent] as AgentDefinition;

/** Returns what a view shows beside the step's name. */
export function labelStep(step: Step, workflow: AgentDefinition): string | undefined {
  if (step.kind === "agent") return getAgent(step, workflow).config.name;
  if (step.kind === "action") return step.action;
  return step.kind === "run" ? formatCommand(step.run) : undefined;
}

async function runAgentStep(step: AgentStep, scope: Scope, workflow: Workflow, site: CallSite): Promise<StepAttempt> {
  const request = buildAgentRequest(step, getAgent(step, workflow.definition), scope, workflow.inherited);
  const { outcome, text, output } = await workflow.runAgent(request, site);
  if (outcome.status === "waiting") return "waiting";
  // What a failed agent last said is not an answer.
  return outcome.error ? { error: outcome.error } : { result: { text, output: output ?? null } };
}

async function askApproval(step: Step, message: string, workflow: Workflow, site: CallSite): Promise<StepAttempt> {
  const decision = await workflow.obtainDecision({ step: step.name, message }, site, step.kind);
  if (decision === "waiting") return decision;
  const { approved, by, reason, unattended } = decision;
  if (unattended) return failWith("It needs a person's approval, and this run cannot wait for one.");
  const result = { approved, by, reason };
  return approved ? { result } : failWith(`It was denied by ${by}${reason ? `: ${reason}` : "."}`, result);
}

async function askQuestion(step: QuestionStep, scope: Scope, workflow: Workflow, site: CallSite): Promise<StepAttempt> {
  const choices = step.choices?.map((choice) => fillText(choice, scope));
  if (choices?.some((choice) => !choice.trim())) return failWith("One of its choices is empty once the values are filled in.");
  const request = { step: step.name, question: fillText(step.question, scope), ...(choices && { choices }) };
  const decision = await workflow.obtainDecision(request, site, step.kind);
  if (decision === "waiting") return decision;
  const { answer, by, reason, unattended } = decision;
  if (unattended) return failWith("It needs a person's answer, and this run cannot wait for one.");
  const result = { answer, by };
  return answer === undefined ? failWith(`${by} declined to answer${reason ? `: ${reason}` : "."}`, result) : { result };
}

async function runScriptStep(
  run: StepRun<ScriptStep>,
  state: WorkflowState,
  workflow: Workflow,
  site: CallSite,
): Promise<StepAttempt> {
  const { step, place } = run;
  const label = labelStep(step, workflow.definition);
  if (findRecord(state, run)?.mayHaveRun && !step.rerun) {
    const item = place.item ? ` for item ${place.item}` : "";
    const question = `This script was under way${item} when the run stopped, and may have had effects. Run it again?\n${label}`;
    const answer = await askApproval(step, question, workflow, site);
    if (answer === "waiting") return answer;
    if (answer.error) return { error: answer.error };
  }
  const { runScript, redactor } = workflow.toolbox;
  const filled = fillScript(step, buildScope(state, run.item));
  const script = {
    ...step,
    run: filled.run,
    env: { ...workflow.getScriptEnv(step), ...filled.env },
    timeoutKey: "the step's timeout",
    tailBytes: countTailBytes(redactor),
    onStart: () => site.thread.record({ type: "step.started", ...place, label }),
  };
  const finished = await runScript(script, site);
  const { result, problem } = readScriptResult(finished, redactor, findOutputLimit(state.records.values()));
  return problem === undefined ? { result } : failWith(problem, result);
}

export async function attemptStep(run: StepRun, state: WorkflowState, workflow: Workflow, site: CallSite): Promise<StepAttempt> {
  const { step, place } = run;
  if (step.kind === "run") return runScriptStep({ ...run, step }, state, workflow, site);
  // Unlike a script, an agent or a request continues where it was.
  if (!findRecord(state, run)?.hasStarted)
    await site.thread.record({ type: "step.started", ...place, label: labelStep(step, workflow.definition) });
  const scope = buildScope(state, run.item);
  if (step.kind === "approve") return askApproval(step, fillText(step.approve, scope), workflow, site);
  if (step.kind === "action") {
    const args = fillValue(step.args, scope) as JsonObject;
    return workflow.sendAction({ name: step.action, args, isOutputRead: mayReadOutput(state, step, false) }, site);
  }
  if (step.kind === "question") return askQuestion(step, scope, workflow, site);
  return runAgentStep(step as AgentStep, scope, workflow, site);
}

/** Runs a step that is no group, and records its end. One that waits, or that the signal stops, stays open. */
export async function runStep(run: StepRun, state: WorkflowState, workflow: Workflow, site: CallSite): Promise<void> {
  const attempt = await (workflow.stepRunner ?? attemptStep)(run, state, workflow, site).catch((error): StepAttempt => {
    if (site.signal.aborted) return "waiting";
    return { error: { kind: error instanceof UserError ? "config" : "step", message: errorMessage(error) } };
  });
  if (attempt === "waiting") return;
  const { result, error, isSkipped } = attempt;
  const ending: StepEnding = error
    ? { status: "failed", failure: createFailure(run, error) }
    : { status: isSkipped ? "skipped" : "done" };
  await site.thread.record({ type: "step.ended", ...run.place, ...ending, result });
}
