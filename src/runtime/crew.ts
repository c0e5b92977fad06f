import { setMaxListeners } from "node:events";
import { getAccess } from "../catalog/tools.js";
import { type AgentDefinition, type InputValue, runsCommands } from "../config/agent-config.js";
import { type RunSettings, threadDepth } from "../core/events.js";
import { limitReached, type Outcome, RunStopped } from "../core/result.js";
import { Thread } from "../core/thread.js";
import type { Tool, ToolContext } from "../core/tool.js";
import type { Agent } from "../loop/agent.js";
import { runLoop } from "../loop/run-loop.js";
import { Permissions, parseRuleSet, type RuleSet } from "../permissions/permissions.js";
import { guardInstallation } from "../sandbox/installation/installation.js";
import { realPaths } from "../sandbox/policy.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { bind, type Toolbox } from "../tools/builtin/define.js";
import { ToolRegistry } from "../tools/registry.js";
import { readOutput } from "../tools/submit.js";
import { onAbort, unlessAborted } from "../util/async.js";
import { formatDuration, toMilliseconds } from "../util/duration.js";
import { variablesFor } from "../util/expression.js";
import type { JsonObject } from "../util/json.js";
import type { RuntimeContext } from "./context.js";
import { redactGitCredentials } from "./git-credentials.js";
import { runChecks } from "./hooks.js";
import { listOutsideServers, Servers } from "./mcp-servers.js";
import { OutsideCode } from "./outside-code.js";
import { type Models, type PreparedAgent, resolveInputs } from "./prepare.js";
import { getAgentFolder, listWritable, Sandboxes } from "./sandboxes.js";
import { buildOtherTools, buildSystemPrompt, listBuiltins } from "./system-prompt.js";
import { callTool, type Pipeline } from "./tool-pipeline.js";

const CLOSED = new Error("The run has ended.");

/** What an agent has, and so the most that those it calls can have. */
interface Rights {
  sandbox: Sandbox;
  rules: RuleSet[];
  timeoutMs: number;
}

export interface Member extends Agent {
  warnings: string[];
}

/** The agents of one run, and the sandboxes and servers that they share. */
export class Crew {
  readonly inputs: Map<AgentDefinition, Record<string, InputValue>>;
  readonly sandboxes: Sandboxes;
  readonly #servers: Servers;
  readonly #outsideCode: OutsideCode;
  readonly #restoreInstallation: () => string[];
  readonly #permissions: Permissions;
  readonly #closing = new AbortController();
  readonly #atWork = new Map<string, { thread: Thread; controller: AbortController }>();

  constructor(
    private readonly prepared: PreparedAgent,
    settings: RunSettings,
    private readonly runtime: RuntimeContext,
  ) {
    this.inputs = resolveInputs(prepared, settings.inputs, runtime);
    const writable = listWritable(prepared.top, settings);
    const commands = runtime.doubles
      ? []
      : [...this.inputs].flatMap(([agent, inputs]) => listOutsideServers(agent, prepared.variables, inputs));
    this.#outsideCode = new OutsideCode(commands, runtime.env, writable);
    // Each supervisor is started with this Node, which may lie in the root.
    this.sandboxes = new Sandboxes(prepared.top, settings, prepared.variables, runtime, [
      ...this.#outsideCode.files,
      process.execPath,
    ]);
    this.#servers = new Servers(
      prepared.variables,
      prepared.redactor,
      this.sandboxes.outside,
      this.#outsideCode,
      this.#closing.signal,
    );
    const { approve } = runtime;
    this.#permissions = new Permissions(
      typeof approve === "function" ? (question, signal) => approve(prepared.redactor.event(question), signal) : approve,
    );
    const named = realPaths(prepared.top.config.sandbox.write);
    this.#restoreInstallation = guardInstallation({
      root: this.sandboxes.root,
      writable,
      named,
      programsFolder: runtime.store.claimsFolder,
    });
  }

  /** Turns a definition into an agent that the loop can drive. The sandbox, the servers and the SDK start side by side. */
  async assemble(definition: AgentDefinition, depth = 0, caller?: Rights): Promise<Member> {
    const { config } = definition;
    const inputs = this.inputs.get(definition) ?? {};
    const models = this.prepared.models.get(definition) as Models;
    const rights: Rights = {
      sandbox: this.sandboxes.for(definition, caller?.sandbox),
      rules: [...(caller?.rules ?? []), parseRuleSet(config.permissions)],
      timeoutMs: Math.min(toMilliseconds(config.sandbox.timeout), caller?.timeoutMs ?? Infinity),
    };
    const { sandbox, rules } = rights;
    const gitWarnings = depth ? [] : redactGitCredentials(sandbox.listSensitiveGitSettings(), this.prepared.redactor);
    const [sandboxWarnings, served, systemPrompt] = await Promise.all([
      runsCommands(config) ? sandbox.start() : [],
      this.#serverTools(definition, inputs, sandbox),
      buildSystemPrompt(definition, inputs, sandbox.workspace),
      models[0].warmUp(),
    ]);

    const toolbox = this.#createToolbox(definition, rights);
    const own = [
      ...listBuiltins(definition, inputs).map((builtin) => bind(builtin, toolbox)),
      ...buildOtherTools(definition, depth, (agent, task, context) => this.#spawn(agent, task, context, rights)),
    ];
    const registry = new ToolRegistry();
    for (const tool of [...own, ...served.tools, ...(definition === this.prepared.top ? this.#toolsInCode() : [])])
      registry.register(tool);
    const isRemote = (name: string): boolean => getAccess(name) === "network" || served.tools.some((tool) => tool.name === name);
    const pipeline: Pipeline = {
      registry,
      toolbox,
      hooks: config.hooks,
      refusal: (call, signal) => this.#permissions.refusal(config.name, call, rules, sandbox.workspace, signal),
      substitute: (call, position) => this.runtime.doubles?.scriptedResult(call, position, isRemote(call.name)),
    };
    const { output, limits, compaction } = config;
    const timeMs = limits.time === undefined ? undefined : toMilliseconds(limits.time);
    return {
      name: config.name,
      systemPrompt,
      tools: registry.list().map(({ name, description, parameters }) => ({ name, description, parameters })),
      rules: { limits: { ...limits, timeMs }, compaction, hasOutput: output !== undefined },
      models,
      warnings: [...gitWarnings, ...sandboxWarnings, ...served.warnings, ...(depth ? [] : this.#outsideCode.warnings)],
      getEffect: (name) => registry.get(name)?.effect ?? "write",
      callTool: (call, site) => callTool(call, site, pipeline),
      runChecks: (thread, signal) => runChecks(config.checks, toolbox, thread, signal),
      readOutput: output && ((text) => readOutput(output, text)),
    };
  }

  /** Puts on record what the model is about to be told. */
  async introduce(agent: Member, thread: Thread): Promise<void> {
    const { name, models, systemPrompt, tools } = agent;
    await thread.record({ type: "agent.started", agent: name, model: models[0].label, systemPrompt, tools });
    for (const warning of agent.warnings) await thread.warn(warning);
  }

  /** Drives an agent until it stops, or its time runs out. `usedMs` of that are gone already. */
  async work(agent: Agent, thread: Thread, signal: AbortSignal, usedMs = 0): Promise<Outcome> {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const stopListening = onAbort(signal, () => controller.abort(signal.reason));
    const { timeMs } = agent.rules.limits;
    const runOut = (ms: number): void => controller.abort(new RunStopped(limitReached("time", formatDuration(ms), thread.id)));
    const timer = timeMs === undefined ? undefined : setTimeout(runOut, Math.max(0, timeMs - usedMs), timeMs);
    if (timeMs !== undefined && usedMs >= timeMs) runOut(timeMs);
    this.#atWork.set(thread.id, { thread, controller });
    try {
      return await runLoop(agent, thread, controller.signal);
    } finally {
      this.#atWork.delete(thread.id);
      clearTimeout(timer);
      stopListening();
    }
  }

  /** Ends every process, then puts back odd's installation. Gives warnings. */
  async close(): Promise<string[]> {
    this.#closing.abort(CLOSED);
    const [closed] = await Promise.allSettled([this.#servers.close().finally(() => this.sandboxes.close())]);
    const warnings = this.#restoreInstallation();
    if (closed.status === "rejected") throw closed.reason;
    return warnings;
  }

  /** A sub-agent's thread is named after the call, so after a resume it goes on from its own events. */
  async #spawn(
    definition: AgentDefinition,
    task: string,
    { position, signal }: ToolContext,
    rights: Rights,
  ): Promise<JsonObject> {
    const caller = this.#atWork.get(position.slice(0, position.lastIndexOf("/")))?.thread as Thread;
    const agent = await unlessAborted(this.assemble(definition, threadDepth(position), rights), signal);
    const thread = new Thread(caller.log, position, agent.rules.limits, caller);
    await this.introduce(agent, thread);
    if (!thread.state.request) await thread.record({ type: "user.message", text: task });
    const outcome = await this.work(agent, thread, signal);

    // A caller's limit stops the caller, and leaves this call open for a resume.
    if (outcome.owner) this.#atWork.get(outcome.owner)?.controller.abort(new RunStopped(outcome));
    signal.throwIfAborted();
    await thread.record({ type: "agent.ended", outcome });
    const { text, output } = thread.state;
    if (outcome.error) throw new Error(`The agent "${agent.name}" did not finish. ${outcome.error.message}`);
    return { text, output };
  }

  #createToolbox(definition: AgentDefinition, { sandbox, rules, timeoutMs }: Rights): Toolbox {
    return {
      sandbox,
      timeoutMs,
      redactor: this.prepared.redactor,
      env: this.runtime.env,
      commandEnv: { ODD_AGENT_DIR: getAgentFolder(definition), ...variablesFor("INPUT", this.inputs.get(definition) ?? {}) },
      maySearch: (file) => this.#permissions.maySearch(file, rules, sandbox.workspace),
    };
  }

  #toolsInCode(): Tool[] {
    return (this.runtime.tools ?? []).map((tool) => ({
      ...tool,
      execute: (args, context) => unlessAborted(Promise.resolve(tool.execute(args, context)), context.signal),
    }));
  }

  async #serverTools(
    agent: AgentDefinition,
    inputs: Record<string, InputValue>,
    sandbox: Sandbox,
  ): ReturnType<Servers["toolsOf"]> {
    const { doubles } = this.runtime;
    if (!doubles) return this.#servers.toolsOf(agent, inputs, sandbox);
    const specs = doubles.serverTools(agent);
    return { tools: specs.map((spec) => ({ ...spec, execute: () => ({}) })), warnings: [] };
  }
}
