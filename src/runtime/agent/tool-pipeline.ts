import { type HookConfig, listHooks, type ModelAgent } from "../../config/agent-config.js";
import type { ToolCall } from "../../core/messages.js";
import { WAITING } from "../../core/result.js";
import type { CallSite } from "../../core/thread.js";
import { isFailure, type Tool, type ToolDetails } from "../../core/tool.js";
import type { Authorization, Execution } from "../../loop/agent.js";
import { checkPermission, isPolicyRule } from "../../permissions/permissions.js";
import { checkArguments } from "../../tools/arguments.js";
import type { Toolbox } from "../../tools/builtin/define.js";
import { findBuiltin } from "../../tools/builtin/index.js";
import { isQuestionTool, type QuestionArguments } from "../../tools/builtin/question.js";
import type { ToolRegistry } from "../../tools/registry.js";
import { errorMessage } from "../../util/errors.js";
import { isObject, type JsonObject, mapStrings } from "../../util/json.js";
import { removeEscapeSequences } from "../../util/plain-text.js";
import { capResult, keepEnds, RESULT_BYTES } from "../../util/truncate.js";
import { nearest } from "../../util/words.js";
import type { RequestDraft } from "../approvals.js";
import { findReach } from "../changes/run-checkpoints.js";
import { type Located, locateScripts } from "../guards/script-folders.js";
import { FolderInstructions } from "./folder-instructions.js";
import { runHooks } from "./hooks.js";
import type { AgentContext } from "./rights.js";
import { SeenFiles } from "./seen-files.js";

function describeUnknownTool(name: string, registry: ToolRegistry): string {
  const names = registry.list().map((tool) => tool.name);
  const guess = nearest(name, names);
  const advice = guess ? `Did you mean ${guess}?` : names.length ? `The tools are ${names.join(", ")}.` : "You have no tools.";
  return `There is no tool "${name}". ${advice}`;
}

const WITHDRAWN =
  "This call was withdrawn and not run: while it waited, your working folder was rebuilt without some of your work, " +
  "such as git commits or ignored files. Restore what the call depends on, and then make it again.";

/** Whether a call's approval was withdrawn. A denial stands, and a `delegate` call that is under way goes on. */
function isWithdrawn({ thread, position }: CallSite): boolean {
  const approval = thread.log.state.approvals.open.get(position);
  const hasStarted = thread.state.pendingCalls.some((pending) => pending.position === position && pending.started);
  return approval?.isWithdrawn === true && approval.decision?.approved !== false && !hasStarted;
}

function describeDenial({ rule, exceptions }: { rule: string; exceptions: string[] }): string {
  const except = exceptions.length ? ` It allows only ${exceptions.join(", ")}.` : "";
  return `Denied by the rule "${rule}" in permissions.deny.${except} Do not try another way to the same thing.`;
}

/** The value goes through JSON, so that what is folded now is what a resume will read. */
function asResult(value: unknown): JsonObject {
  const plain: unknown = JSON.parse(JSON.stringify(value) ?? "{}");
  return isObject(plain) ? plain : { result: plain };
}

/** Everything that happens to one agent's call, from the check of its arguments to the result that the model gets. */
export class ToolPipeline {
  /** The hooks' folders are resolved before the first call, which could replace a link on the way to them. */
  readonly #hooks: Record<"before" | "after", Located<HookConfig>[]>;
  readonly #seenFiles: SeenFiles;
  readonly #folderInstructions?: FolderInstructions;

  constructor(
    private readonly context: AgentContext<ModelAgent>,
    private readonly registry: ToolRegistry,
    private readonly toolbox: Toolbox,
  ) {
    const { agent, resources } = context;
    const { before_tool, after_tool } = agent.config.hooks;
    this.#hooks = { before: locateScripts(agent, before_tool), after: locateScripts(agent, after_tool) };
    this.#seenFiles = new SeenFiles(toolbox.sandbox.workspace, listHooks(agent.config).length > 0);
    if (agent.config.agents_md) this.#folderInstructions = new FolderInstructions(toolbox, resources.runtime.agentsMdByFolder);
  }

  /** Decides whether a call may run: checks its arguments, applies the rules, and asks a person if they say so. */
  async authorize(call: ToolCall, site: CallSite): Promise<Authorization> {
    const tool = this.registry.get(call.name);
    if (!tool) return this.#deny(describeUnknownTool(call.name, this.registry));
    const authorization = await this.#applyRules(tool, call, site);
    // The checkpoint is saved before the call is recorded as started, so that a resume can make the call after a failure here.
    if (authorization.kind === "allow")
      await this.context.resources.checkpoints.prepare(site, findReach(tool, call, this.toolbox.sandbox.workspace));
    return authorization;
  }

  /** Runs a call that `authorize` has allowed. The order is: before_tool hooks, the tool, redaction, after_tool hooks, truncation. */
  async execute(call: ToolCall, site: CallSite): Promise<Execution> {
    const { redactor, sandbox, notices, maxResultBytes } = this.toolbox;
    try {
      const outcome = await this.#seenFiles.track(call, site.thread.state.seenFiles, () => this.#runWithHooks(call, site));
      if (outcome === "waiting") return outcome;
      // Half of a skill's instructions would be worse than none.
      const shown = outcome.skill ? outcome.result : capResult(outcome.result, maxResultBytes);
      const nested = isFailure(outcome.result) ? undefined : await this.#folderInstructions?.take(call, site.thread.state);
      const notice = [sandbox.takeNotices(), ...notices.splice(0), nested?.hint].filter(Boolean).join(" ");
      const hint = notice && { hint: typeof shown.hint === "string" ? `${notice} ${shown.hint}` : notice };
      const diff = outcome.diff && keepEnds(redactor.text(outcome.diff), RESULT_BYTES);
      return { ...outcome, result: { ...shown, ...nested?.result, ...hint }, diff, instructedFolders: nested?.folders };
    } catch (error) {
      return site.signal.aborted ? "waiting" : { result: { error: errorMessage(error) } };
    }
  }

  #deny(error: string): Authorization {
    return { kind: "deny", error: keepEnds(this.toolbox.redactor.text(error), this.toolbox.maxResultBytes) };
  }

  async #applyRules(tool: Tool, call: ToolCall, site: CallSite): Promise<Authorization> {
    const { agent, rights, resources } = this.context;
    const problem = await checkArguments(tool, call);
    if (problem) return this.#deny(problem);

    const permission = await checkPermission(call, rights.rules, rights.sandbox.workspace).catch(errorMessage);
    if (typeof permission === "string") return this.#deny(permission);
    if (permission.kind === "deny") return this.#deny(describeDenial(permission));
    // A question is itself a request, so no `ask` rule applies to it. The tool then turns the decision into its result.
    if (isQuestionTool(tool)) {
      const { question, choices } = call.arguments as QuestionArguments;
      const request = { agent: agent.config.name, question, ...(choices?.length && { choices }) };
      const decision = await resources.approvals.obtainDecision({ request, expiresMs: rights.expiresMs }, site);
      return { kind: decision === "waiting" ? "waiting" : "allow" };
    }
    // An `ask` rule on an action is applied when that is to be sent.
    if (tool.effect === "propose") return { kind: "allow" };
    if (permission.kind === "ask") return this.#askPerson(call, permission.rules, site);
    // A request stays open although its rule was removed meanwhile: the person may have refused it.
    return site.thread.log.state.approvals.open.has(site.position) ? this.#askPerson(call, [], site) : permission;
  }

  async #askPerson(call: ToolCall, rules: string[], site: CallSite): Promise<Authorization> {
    const { agent, rights, resources } = this.context;
    if (isWithdrawn(site)) return { kind: "deny", error: WITHDRAWN };
    const draft: RequestDraft = {
      request: { agent: agent.config.name, tool: call.name, args: call.arguments },
      rules,
      expiresMs: rights.expiresMs,
      preview: async () => findBuiltin(call.name)?.preview?.(call.arguments, this.toolbox),
      hashTarget: async () => (await import("../files-hash.js")).hashTargets(call, rights.sandbox.workspace),
    };
    const decision = await resources.approvals.obtainDecision(draft, site);
    if (decision === "waiting") return { kind: "waiting" };
    const { approved, unattended, reason } = decision;
    if (approved) return { kind: "allow" };
    if (!unattended) return { kind: "deny", error: `The user refused this call${reason ? `: ${reason}` : "."}` };

    const fromPolicy = rules.find(isPolicyRule);
    const subject = fromPolicy ? `The rule ${fromPolicy}` : rules[0] && `The rule "${rules[0]}" in permissions.ask`;
    const cause = `${subject ?? "It"} needs a person's approval, and nobody is there.`;
    await site.thread.warn(`A call to ${call.name} was refused. ${cause}`);
    return { kind: "deny", error: fromPolicy ? cause : `${cause} An allow rule or --yes would let it run.` };
  }

  async #runWithHooks(call: ToolCall, site: CallSite): Promise<Execution> {
    const { toolbox } = this;
    const hookFailure = await runHooks(this.#hooks.before, toolbox, call, site);
    if (hookFailure) return { result: { error: `A before_tool hook blocked this call:\n${hookFailure}` } };

    const outcome = await this.#runTool(this.registry.get(call.name) as Tool, call, site);
    if (outcome === "waiting") return outcome;
    // Built-in tools remove escape sequences themselves, since the text of a file must stay exact.
    const plain = findBuiltin(call.name) ? outcome.result : mapStrings(outcome.result, removeEscapeSequences);
    const result = toolbox.redactor.value(plain);
    // The call has had its effect, so its result is kept whatever becomes of the hooks.
    const hook = !site.signal.aborted && (await runHooks(this.#hooks.after, toolbox, call, site, result).catch(errorMessage));
    return { ...outcome, result: hook ? { ...result, hook } : result };
  }

  async #runTool(tool: Tool, call: ToolCall, site: CallSite): Promise<Execution> {
    const { checkpoints, sandboxes } = this.context.resources;
    const { position, signal } = site;
    const details: ToolDetails = {};
    const attach = (more: ToolDetails): void => void Object.assign(details, more);
    const decision = site.thread.log.state.approvals.open.get(position)?.decision;
    const run = (): Promise<unknown> =>
      checkpoints.during(site, findReach(tool, call, this.toolbox.sandbox.workspace), async () =>
        tool.execute(structuredClone(call.arguments), { signal, position, decision, attach }),
      );
    try {
      // The lock keeps tools from running beside a step with a credential. A sub-agent may have such a step, and would wait for ever.
      const value = await (tool.effect === "delegate" ? run() : sandboxes.lock.runShared(run, signal));
      return value === WAITING ? "waiting" : { ...details, result: asResult(value) };
    } catch (error) {
      signal.throwIfAborted();
      return { result: { error: errorMessage(error) } };
    }
  }
}
