import fs from "node:fs";
import path from "node:path";
import { findTraits, getTargetKind } from "../catalog/tools.js";
import type { Step } from "../config/steps.js";
import type { TestCase } from "../config/suites/test-file.js";
import { type JournalEvent, MAIN, type RunEvent } from "../core/events.js";
import type { RunResult } from "../core/result.js";
import { fold } from "../core/state.js";
import { hasFailed } from "../core/tool.js";
import { matchesToolName, normalizeToolName } from "../permissions/rule.js";
import { isInside, realPath, tryLstat, tryStat } from "../util/files.js";
import { isObject, type JsonObject, mapValues, unique } from "../util/json.js";
import { MAX_FILE_BYTES, TooLargeError } from "../util/size-limits.js";
import { keepEnds } from "../util/truncate.js";
import { quote, suggest } from "../util/words.js";
import { collectResults } from "../workflow/state.js";

type Expect = TestCase["expect"];
type CallPattern = Exclude<NonNullable<Expect["calls"]>[number], string>;
type TextPattern = NonNullable<Expect["text"]>;
type FilePattern = TextPattern & { exists?: boolean };
type MadeCall = Required<CallPattern>;

const SHOWN_BYTES = 1500;

export function mismatch(what: string, expected: string, actual: string): string {
  const indent = (text: string): string => text.trimEnd().replaceAll("\n", `\n${" ".repeat("expected: ".length)}`);
  return `${what}\nexpected: ${indent(keepEnds(expected, SHOWN_BYTES))}\nactual:   ${indent(keepEnds(actual, SHOWN_BYTES))}`;
}

/** Mappings may have more keys than expected; lists must have the same length. */
function holds(actual: unknown, expected: unknown): boolean {
  if (isObject(expected)) return isObject(actual) && Object.entries(expected).every(([key, value]) => holds(actual[key], value));
  if (!Array.isArray(expected)) return actual === expected;
  return Array.isArray(actual) && actual.length === expected.length && expected.every((item, at) => holds(actual[at], item));
}

function* checkText(what: string, text: string, { contains, matches, equals }: TextPattern): Generator<string> {
  const actual = text.trim().includes("\n") ? text : JSON.stringify(text);
  if (contains !== undefined && !text.includes(contains)) yield mismatch(what, `contains ${JSON.stringify(contains)}`, actual);
  if (matches !== undefined && !new RegExp(matches).test(text)) yield mismatch(what, `matches /${matches}/`, actual);
  if (equals !== undefined && text !== equals) yield mismatch(what, JSON.stringify(equals), actual);
}

function checkFile(name: string, { exists = true, ...pattern }: FilePattern, root: string): Iterable<string> {
  const what = `file ${name}`;
  const isThere = tryLstat(path.join(root, name)) !== undefined;
  const state = (there: boolean): string => (there ? "it exists" : "it does not exist");
  if (isThere !== exists) return [mismatch(what, state(exists), state(isThere))];
  if (!isThere || !Object.keys(pattern).length) return [];
  // The agent may have left a link or a pipe in its place.
  const real = realPath(path.join(root, name));
  if (!real || !isInside(real, root) || !tryStat(real)?.isFile()) return [mismatch(what, "a regular file", "something else")];
  if (fs.statSync(real).size > MAX_FILE_BYTES) return [new TooLargeError(what, MAX_FILE_BYTES).message];
  return checkText(what, fs.readFileSync(real, "utf8"), pattern);
}

/** Lists the calls of the agent and its sub-agents, in the order in which they started. */
function listCalls(events: RunEvent[]): MadeCall[] {
  const calls = new Map<string, MadeCall>();
  for (const event of events) {
    if (event.type === "tool.started")
      calls.set(`${event.thread} ${event.call.id}`, { tool: event.call.name, args: event.call.arguments, error: true });
    if (event.type === "tool.ended")
      Object.assign(calls.get(`${event.thread} ${event.callId}`) ?? {}, { error: hasFailed(event.result) });
  }
  return [...calls.values()];
}

const toPattern = (written: string | CallPattern): CallPattern => (typeof written === "string" ? { tool: written } : written);

function fits(call: MadeCall, { tool, args = {}, error = call.error }: CallPattern, root: string): boolean {
  // `a`, `./a` and its full path are one file.
  const paths: string[] = getTargetKind(call.tool) === "path" ? (findTraits(call.tool)?.targets ?? []) : [];
  const locate = (given: JsonObject): JsonObject =>
    mapValues(given, (value, name) => (paths.includes(name) && typeof value === "string" ? path.resolve(root, value) : value));
  return matchesToolName(normalizeToolName(tool), call.tool) && error === call.error && holds(locate(call.args), locate(args));
}

function describe({ tool, args, error }: CallPattern): string {
  return [tool, args && keepEnds(JSON.stringify(args), 200).replaceAll("\n", " "), error && "(failed)"].filter(Boolean).join(" ");
}

const describeAll = (calls: CallPattern[], noun: string): string => calls.map(describe).join("\n") || `no ${noun}`;

/** The wanted calls must have been made in their order. Others may come between them. */
function* checkOrder(noun: "calls" | "actions", wanted: CallPattern[], made: MadeCall[], root: string): Generator<string> {
  let found = 0;
  for (const call of made) if (wanted[found] && fits(call, wanted[found] as CallPattern, root)) found++;
  const missing = wanted[found];
  if (!missing) return;
  const what = `${noun}: no ${describe(missing)}${found ? ` after the ${noun} before it` : ""}`;
  yield mismatch(what, describeAll(wanted, noun), describeAll(made, noun));
}

function* checkForbidden(pattern: CallPattern, made: MadeCall[], events: RunEvent[], root: string): Generator<string> {
  const { tool, args = {} } = pattern;
  if (made.some((call) => fits(call, pattern, root)))
    yield mismatch("never_calls", `no ${describe(pattern)}`, describeAll(made, "calls"));
  // A misspelt argument would forbid a call that cannot be made. A star may stand for tools of a sub-agent that never started.
  const offered = tool.includes("*") ? [] : events.flatMap((event) => (event.type === "agent.started" ? event.tools : []));
  const specs = offered.filter(({ name }) => matchesToolName(normalizeToolName(tool), name));
  const known = unique(specs.flatMap(({ parameters }) => Object.keys(parameters.properties ?? {})));
  for (const name of Object.keys(args))
    if (known.length && !known.includes(name))
      yield `never_calls: ${tool} takes no argument ${quote(name)}: ${suggest(name, known)}`;
}

/** Describes each expectation that fails, except `steps`, and `run`, which needs a sandbox. */
export function* checkExpectations(expect: Expect, result: RunResult, events: RunEvent[], root: string): Generator<string> {
  const { status = "done", text = {}, output, files = {}, calls = [], never_calls = [], actions, max_turns = Infinity } = expect;
  const made = listCalls(events);
  const proposed = (result.actions ?? []).map(({ name, args }) => ({ tool: name, args, error: false }));
  const wantedActions = (actions ?? []).map((each) =>
    toPattern(typeof each === "string" ? each : { tool: each.name, args: each.args }),
  );
  if (result.status !== status)
    yield mismatch("status", status, result.error ? `${result.status}: ${result.error.message}` : result.status);
  yield* checkText("text", result.text, text);
  if (output !== undefined && !holds(result.output, output))
    yield mismatch("output", JSON.stringify(output), JSON.stringify(result.output));
  for (const [name, pattern] of Object.entries(files)) yield* checkFile(name, pattern, root);
  yield* checkOrder("calls", calls.map(toPattern), made, root);
  for (const pattern of never_calls) yield* checkForbidden(toPattern(pattern), made, events, root);
  yield* checkOrder("actions", wantedActions, proposed, root);
  if (actions?.length === 0 && proposed.length) yield mismatch("actions", "no actions", describeAll(proposed, "actions"));
  if (result.turns > max_turns) yield mismatch("max_turns", `at most ${max_turns}`, String(result.turns));
}

/** Compares the latest status of each step. One that the run did not reach counts as skipped. */
export function* checkStepStatuses(expected: Record<string, string>, steps: Step[], events: RunEvent[]): Generator<string> {
  const records = fold(events.filter((event): event is JournalEvent => event.type !== "model.delta")).steps;
  const results = collectResults({ steps, thread: MAIN, records, inputs: {} });
  for (const [id, status] of Object.entries(expected)) {
    const actual = String(results.get(id)?.status ?? "skipped");
    const last = [...records.values()].findLast(({ place }) => place.step === id && !place.item);
    const cause = actual === "failed" ? last?.ending?.failure?.error.message : undefined;
    if (actual !== status) yield mismatch(`step ${id}`, status, cause ? `${actual}: ${cause}` : actual);
  }
}
