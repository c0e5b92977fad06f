import type { AgentConfig } from "../config/agent-config.js";
import type { ToolCall } from "../core/messages.js";
import type { Attachments, Tool, ToolOutcome } from "../core/tool.js";
import type { CallSite } from "../loop/agent.js";
import { argumentProblem } from "../tools/arguments.js";
import type { Toolbox } from "../tools/builtin/define.js";
import type { ToolRegistry } from "../tools/registry.js";
import { errorMessage } from "../util/errors.js";
import { isObject, type JsonObject } from "../util/json.js";
import { capResult, keepEnds, RESULT_BYTES } from "../util/truncate.js";
import { nearest } from "../util/words.js";
import { runHooks } from "./hooks.js";

export interface Pipeline {
  registry: ToolRegistry;
  toolbox: Toolbox;
  hooks: AgentConfig["hooks"];
  /** Why the permissions refuse the call, if they do. */
  refusal(call: ToolCall, signal: AbortSignal): Promise<string | undefined>;
  /** A result that stands in for running the call. */
  substitute(call: ToolCall, position: string): JsonObject | undefined;
}

function unknownTool(name: string, registry: ToolRegistry): string {
  const names = registry.list().map((tool) => tool.name);
  const guess = nearest(name, names);
  const advice = guess ? `Did you mean ${guess}?` : names.length ? `The tools are ${names.join(", ")}.` : "You have no tools.";
  return `There is no tool "${name}". ${advice}`;
}

/** Through JSON, so that what is folded now is what a resume will read. */
function asResult(value: unknown): JsonObject {
  const plain: unknown = JSON.parse(JSON.stringify(value) ?? "{}");
  return isObject(plain) ? plain : { result: plain };
}

async function execute(tool: Tool, call: ToolCall, { position, signal }: CallSite, pipeline: Pipeline): Promise<ToolOutcome> {
  const attachments: Attachments = {};
  const attach = (more: Attachments): void => void Object.assign(attachments, more);
  try {
    const value =
      pipeline.substitute(call, position) ?? (await tool.execute(structuredClone(call.arguments), { signal, position, attach }));
    return { ...attachments, result: asResult(value) };
  } catch (error) {
    signal.throwIfAborted();
    return { result: { error: errorMessage(error) } };
  }
}

async function guardedCall(call: ToolCall, site: CallSite, pipeline: Pipeline): Promise<ToolOutcome> {
  const { registry, toolbox, hooks } = pipeline;
  const refuse = (error: string): ToolOutcome => ({ result: { error } });
  const tool = registry.get(call.name);
  if (!tool) return refuse(unknownTool(call.name, registry));
  const problem = (await argumentProblem(tool, call)) ?? (await pipeline.refusal(call, site.signal));
  if (problem) return refuse(problem);
  const objection = await runHooks(hooks.before_tool, call, undefined, toolbox, site.signal);
  if (objection) return refuse(`A before_tool hook blocked this call:\n${objection}`);

  const outcome = await execute(tool, call, site, pipeline);
  const result = toolbox.redactor.value(outcome.result);
  // The call has had its effect, so its result is kept whatever becomes of the hooks.
  const hook = await runHooks(hooks.after_tool, call, result, toolbox, site.signal).catch(errorMessage);
  return { ...outcome, result: hook ? { ...result, hook } : result };
}

/** The one way of every call: validate, permit, hook, run, redact, hook, cut. */
export async function callTool(call: ToolCall, site: CallSite, pipeline: Pipeline): Promise<ToolOutcome | undefined> {
  const { redactor, sandbox } = pipeline.toolbox;
  try {
    const { result, diff, ...attachments } = await guardedCall(call, site, pipeline);
    // Half of a skill's instructions would be worse than none.
    const shown = attachments.skill ? result : capResult(result);
    const news = sandbox.takeRestartNotice();
    const hint = news && { hint: typeof shown.hint === "string" ? `${news} ${shown.hint}` : news };
    return { ...attachments, result: { ...shown, ...hint }, diff: diff && keepEnds(redactor.text(diff), RESULT_BYTES) };
  } catch (error) {
    return site.signal.aborted ? undefined : { result: { error: errorMessage(error) } };
  }
}
