// A program may be written in JavaScript, so the types of its options are checked when it runs.

import { setMaxListeners } from "node:events";
import { type ApprovalRequest, checkAnswer, isQuestion } from "../core/approval.js";
import type { RunEvent, RunSettings } from "../core/events.js";
import type { Tool } from "../core/tool.js";
import type { Answer, Approver, RuntimeContext } from "../runtime/context.js";
import { unlessAborted } from "../util/async.js";
import { errorMessage, UserError } from "../util/errors.js";
import { isObject, type JsonObject } from "../util/json.js";
import { compileSchema } from "../util/json-schema.js";
import { quote } from "../util/words.js";
import type { RunOptions, SessionOptions } from "./types.js";

type OptionType = [description: string, matches: (value: unknown) => boolean];

const TEXT: OptionType = ["a string", (value) => typeof value === "string"];
const FUNCTION: OptionType = ["a function", (value) => typeof value === "function"];

const isAttachmentSource = (value: unknown): boolean =>
  typeof value === "string" || (isObject(value) && typeof value.name === "string" && value.bytes instanceof Uint8Array);

const OPTION_TYPES: Record<keyof RunOptions, OptionType> = {
  task: TEXT,
  attachments: ["an array of paths or { name, bytes }", (value) => Array.isArray(value) && value.every(isAttachmentSource)],
  inputs: ["an object", isObject],
  tags: ["an object of strings", (value) => isObject(value) && Object.values(value).every((tag) => typeof tag === "string")],
  root: TEXT,
  model: TEXT,
  isolation: ['"required", "auto" or "none"', (value) => value === "required" || value === "auto" || value === "none"],
  tools: ["an array of tools", (value) => Array.isArray(value) && value.every(isObject)],
  provider: ["an object with a function `complete`", (value) => isObject(value) && typeof value.complete === "function"],
  approve: FUNCTION,
  onEvent: FUNCTION,
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
};

/** An object of a class, such as Zod's, would pass for a schema that takes anything. */
function isPlainObject(value: unknown): boolean {
  return isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

/** Rejects a tool written in code that could not be called, or whose arguments could not be checked. */
async function checkToolInCode({ name, parameters, effect, execute }: Tool): Promise<void> {
  const refuse = (problem: string, fix: string): never => {
    throw new UserError(`The tool ${quote(name)} ${problem}.`, fix);
  };
  const fix = 'Give it one such as { type: "object", properties: { a: { type: "string" } } }.';
  if (typeof execute !== "function") refuse("has no `execute`", "Give it a function of the arguments.");
  if (![undefined, "read", "write"].includes(effect)) refuse(`has the effect ${quote(effect)}`, 'It must be "read" or "write".');
  if (!isPlainObject(parameters)) refuse("has a `parameters` that is not a JSON Schema", fix);
  if ((parameters.type ?? "object") !== "object") refuse("has a `parameters` that must be of type object", fix);
  await compileSchema(parameters).catch((error: unknown) => refuse(`has an invalid \`parameters\`: ${errorMessage(error)}`, fix));
}

export function describeType(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  if (value === null || value === undefined) return String(value);
  return Array.isArray(value) ? "an array" : `a value of type ${typeof value}`;
}

export function checkOptionTypes(options: unknown): void {
  if (!isObject(options)) throw new UserError(`The options must be an object, not ${describeType(options)}.`);
  for (const [name, [description, matches]] of Object.entries(OPTION_TYPES)) {
    const value = options[name] ?? undefined;
    if (value === undefined || matches(value)) continue;
    throw new UserError(`The option \`${name}\` must be ${description}, not ${describeType(value)}.`);
  }
}

function readAnswer(request: ApprovalRequest, given: unknown): Answer {
  if (given === "wait") return "waiting";
  const { approved, answer, reason, by }: JsonObject = isObject(given) ? given : { approved: given };
  const details = { by: by ? String(by) : "program", reason: reason ? String(reason) : undefined };
  if (isQuestion(request) && typeof answer === "string") {
    const problem = checkAnswer(request, answer);
    if (problem) throw new UserError(`\`approve\` gave no valid answer to ${request.id}. ${problem}`);
    return { approved: true, answer, ...details };
  }
  // A program that approves everything has not answered a question, just as `--yes` has not.
  if (typeof approved === "boolean") return approved && isQuestion(request) ? "waiting" : { approved, ...details };
  const forms = isQuestion(request) ? "{ answer } with a string, false" : "true, false, { approved, reason }";
  throw new UserError(`\`approve\` gave ${describeType(given)}.`, `Give ${forms} or "wait".`);
}

function toApprover(approve: NonNullable<SessionOptions["approve"]>): Approver {
  return async (request) => {
    let answer: unknown;
    try {
      answer = await approve(request);
    } catch (error) {
      throw new UserError(`\`approve\` threw an error, so the request has no answer: ${errorMessage(error)}`);
    }
    return readAnswer(request, answer);
  };
}

/** The run's state shares objects with its events, so the program gets a copy. Its mistakes must not end the run. */
function toListener(onEvent: (event: RunEvent) => void): (event: RunEvent) => void {
  const deliver = async (event: RunEvent): Promise<void> => onEvent(structuredClone(event));
  return (event) =>
    void deliver(event).catch((error) => process.emitWarning(`\`onEvent\` threw an error: ${errorMessage(error)}`, "OddWarning"));
}

/** A tool written in code may ignore its signal, and must not hold up a run that was told to stop. */
function makeAbortable(tool: Tool): Tool {
  return { ...tool, execute: (args, context) => unlessAborted(Promise.resolve(tool.execute(args, context)), context.signal) };
}

/** Splits the options into what the journal keeps and what only this process has. */
export async function readOptions(
  options: RunOptions,
  base: RuntimeContext,
): Promise<{ settings: RunSettings; runtime: RuntimeContext; signal: AbortSignal }> {
  checkOptionTypes(options);
  const { task, inputs, root, model, isolation, tags, tools, provider, approve, onEvent, signal } = options;
  for (const tool of tools ?? []) await checkToolInCode(tool);
  // Many runs may share one signal, and Node would warn of a leak from the eleventh on.
  if (signal) setMaxListeners(0, signal);
  const runtime: RuntimeContext = {
    ...base,
    provideTools: (declared, _agent, isTop) => (isTop && tools ? [...declared, ...tools.map(makeAbortable)] : declared),
    provider,
    warn: onEvent ? undefined : base.warn,
    onEvent: onEvent && toListener(onEvent),
    approve: approve && toApprover(approve),
  };
  return { settings: { task, inputs, root, model, isolation, tags }, runtime, signal: signal ?? new AbortController().signal };
}
