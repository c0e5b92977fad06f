import { setMaxListeners } from "node:events";
import { type AgentDefinition, isWorkflow } from "../config/agent-config.js";
import { getThreadOf, MAIN, type StepArguments } from "../core/events.js";
import { limitReached, type Outcome, RunStopped, type SubAgentResult } from "../core/result.js";
import { type CallSite, Thread } from "../core/thread.js";
import { runLoop } from "../loop/run-loop.js";
import { onAbort, unlessAborted } from "../util/async.js";
import { formatDuration, readClock, toMilliseconds } from "../util/duration.js";
import type { AgentRequest } from "../workflow/agent-step.js";
import { type BuiltAgent, buildAgent } from "./agent/build-agent.js";
import { type AgentContext, grantRights } from "./agent/rights.js";
import { inheritFiles } from "./attachments/file-inputs.js";
import type { BuiltWorkflow } from "./build-workflow.js";
import { hasCredentialStep } from "./guards/credentials.js";
import { redactGitCredentials } from "./guards/git-credentials.js";
import { type Inputs, inheritInputs, isOwnTask } from "./inputs.js";
import type { RunResources } from "./resources.js";

export type Runnable = BuiltAgent | BuiltWorkflow;

/** What a sub-agent inherits from the agent or workflow that starts it. */
type Caller = Pick<AgentContext, "rights" | "depth"> & { inputs?: Inputs };
type Site = Pick<CallSite, "position" | "signal">;

/** Runs the agents and workflows of one run, each on its own thread and within its limits. */
export class AgentRunner {
  readonly #running = new Map<string, { thread: Thread; controller: AbortController }>();

  constructor(private readonly resources: RunResources) {}

  /** Builds the top agent, or else a sub-agent with what it gets from its `caller`. */
  async build(agent: AgentDefinition, caller?: Caller, thread = MAIN): Promise<Runnable> {
    const { resources } = this;
    const { top, redactor } = resources.prepared;
    const rights = grantRights(agent, resources, caller?.rights);
    const depth = caller?.depth ?? 0;
    const inputs = caller?.inputs ? inheritInputs(agent, caller.inputs) : (resources.inputs.get(agent) ?? {});
    const inherited = caller?.inputs ?? resources.inputs.get(top) ?? {};
    const { time } = agent.config.limits;
    const limits = { ...agent.config.limits, timeMs: time === undefined ? undefined : toMilliseconds(time) };
    const runAgent = (request: AgentRequest, site: Site): Promise<SubAgentResult> =>
      this.#call(request, { rights, depth: isWorkflow(agent) ? depth : depth + 1, inputs: request.inputs }, site);
    const context = { resources, rights, inputs, inherited, depth, limits, thread, runAgent };
    const gitWarnings = caller ? [] : redactGitCredentials(rights.sandbox.listSensitiveGitSettings(), redactor);
    const built = isWorkflow(agent)
      ? await (await import("./build-workflow.js")).buildWorkflow({ ...context, agent })
      : await buildAgent({ ...context, agent });
    built.warnings.unshift(...gitWarnings);
    return built;
  }

  /** Records what the model is about to be told. */
  async recordStart(agent: Runnable, thread: Thread, given?: StepArguments): Promise<void> {
    if (agent.kind === "agent") {
      const { name, models, systemPrompt, tools } = agent;
      await thread.record({ type: "agent.started", agent: name, model: models[0].label, systemPrompt, tools, ...given });
    } else await thread.record({ type: "workflow.started", agent: agent.name, ...given });
    for (const warning of agent.warnings) await thread.warn(warning);
  }

  /** Runs an agent until it stops, or its time runs out. `usedMs` of that time are gone already. */
  async run(agent: Runnable, thread: Thread, signal: AbortSignal, usedMs = 0): Promise<Outcome> {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const stopListening = onAbort(signal, () => controller.abort(signal.reason));
    const { timeMs } = agent.settings.limits;
    const readCountedTime = (): number => readClock() - (this.resources.runtime.getExcusedMs?.() ?? 0);
    const startedAt = readCountedTime() - usedMs;
    let timer: NodeJS.Timeout | undefined;
    const checkTime = (limitMs: number): void => {
      const leftMs = limitMs - (readCountedTime() - startedAt);
      if (leftMs > 0) timer = setTimeout(checkTime, leftMs, limitMs);
      else controller.abort(new RunStopped(limitReached("time", formatDuration(limitMs), thread.id)));
    };
    if (timeMs !== undefined) checkTime(timeMs);
    this.#running.set(thread.id, { thread, controller });
    try {
      return await (agent.kind === "agent" ? runLoop(agent, thread, controller.signal) : agent.run(thread, controller.signal));
    } finally {
      this.#running.delete(thread.id);
      clearTimeout(timer);
      stopListening();
    }
  }

  #call(request: AgentRequest, caller: Caller, site: Site): Promise<SubAgentResult> {
    // The next item will probably need the same servers as this one, so their step keeps them meanwhile.
    const itemsStep = /^(.*)#\d+$/.exec(site.position)?.[1];
    const release = (): Promise<void> => this.resources.servers.release(site.position, itemsStep);
    const run = (): Promise<SubAgentResult> => this.#runSubAgent(request, caller, site).finally(release);
    // A step with a credential waits until no other agent holds the lock. It cannot wait for the agents above it, so
    // those do not hold the lock while they run, and take it for each command.
    return hasCredentialStep(request.definition) ? run() : this.resources.sandboxes.lock.runShared(run, site.signal);
  }

  async #runSubAgent(request: AgentRequest, caller: Caller, { position, signal }: Site): Promise<SubAgentResult> {
    const { definition, task, inputs } = request;
    const parent = this.#running.get(getThreadOf(position))?.thread as Thread;
    const build = (): Promise<Runnable> => unlessAborted(this.build(definition, caller, position), signal);
    const agent = await this.resources.sandboxes.lock.runShared(build, signal);
    const thread = new Thread(parent.log, position, agent.settings.limits, parent);
    const attachments = thread.state.request ? [] : inheritFiles(definition.config, inputs, thread.log.state);
    const own = inheritInputs(definition, inputs);
    await this.recordStart(agent, thread, { inputs: own, hasOwnTask: isOwnTask(definition, task, own) });
    if (!thread.state.request && task !== undefined)
      await thread.record({ type: "user.message", text: task, ...(attachments.length > 0 && { attachments }) });
    const outcome = await this.run(agent, thread, signal);

    // A caller's limit stops the caller, and leaves this call open for a resume.
    if (outcome.owner) this.#running.get(outcome.owner)?.controller.abort(new RunStopped(outcome));
    signal.throwIfAborted();
    if (outcome.status !== "waiting") await thread.record({ type: "agent.ended", outcome });
    return { name: agent.name, outcome, text: thread.state.text, output: thread.state.output };
  }
}
