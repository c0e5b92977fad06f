import fs from "node:fs";
import { type EventOf, JOURNAL_VERSION, type JournalEvent } from "../core/events.js";
import { errorReason, UserError } from "../util/errors.js";
import { isObject, type JsonObject, parseJson } from "../util/json.js";

export interface Recorded {
  start: EventOf<"run.started">;
  events: JournalEvent[];
  /** How many bytes are whole lines. What follows was torn by a crash. */
  intact: number;
}

const isText = (value: unknown): boolean => typeof value === "string";
const isCost = (value: unknown): boolean => value === null || typeof value === "number";
const isUsage = (value: unknown): boolean =>
  isObject(value) && ["input", "output", "cacheRead", "cacheWrite"].every((key) => typeof value[key] === "number");
const isCharge = (value: unknown): boolean => isObject(value) && isUsage(value.usage) && isCost(value.cost);
const isError = (value: unknown): boolean => isObject(value) && isText(value.kind) && isText(value.message);
const isCall = (value: unknown): boolean =>
  isObject(value) && isText(value.id) && isText(value.name) && isObject(value.arguments);
const isBlock = (value: unknown): boolean => isObject(value) && (value.type === "toolCall" ? isCall(value) : isText(value.text));
const isImage = (value: unknown): boolean => isObject(value) && isText(value.mimeType) && isText(value.data);
const isTodo = (value: unknown): boolean => isObject(value) && isText(value.text) && isText(value.status);
const isListOf = (value: unknown, test: (item: unknown) => boolean): boolean => Array.isArray(value) && value.every(test);
const isEnding = (value: unknown): boolean =>
  isObject(value) && isText(value.status) && (value.error === null || isError(value.error));

/** What the fold and the views count on in each event. */
const IS_WHOLE: Record<JournalEvent["type"], (event: JsonObject) => boolean> = {
  "run.started": (e) => isText(e.id) && isText(e.agent) && isText(e.file) && isObject(e.launch) && e.version === JOURNAL_VERSION,
  "agent.started": (e) => isText(e.agent) && isText(e.model) && isText(e.systemPrompt) && isListOf(e.tools, isObject),
  "user.message": (e) => isText(e.text),
  "model.replied": ({ message: m, cost }) =>
    isObject(m) && m.role === "assistant" && isListOf(m.content, isBlock) && isUsage(m.usage) && isCost(cost),
  "model.retrying": (e) => isError(e.error),
  "model.discarded": isCharge,
  "model.failed": (e) => isError(e.error),
  "model.switched": (e) => isError(e.error),
  "tool.started": (e) => isCall(e.call),
  "tool.ended": (e) =>
    isText(e.callId) &&
    isText(e.name) &&
    isObject(e.result) &&
    isListOf(e.todo ?? [], isTodo) &&
    isListOf(e.images ?? [], isImage) &&
    isText(e.diff ?? ""),
  "context.compacted": (e) => isText(e.preface) && Number.isInteger(e.keepFrom) && (!e.charge || isCharge(e.charge)),
  "review.failed": (e) => isText(e.objection) && isText(e.feedback),
  "review.passed": () => true,
  "agent.ended": (e) => isEnding(e.outcome),
  warning: (e) => isText(e.message),
  "run.ended": ({ result }) => isEnding(result) && isText((result as JsonObject).text) && isUsage((result as JsonObject).usage),
};

/** Undefined for a line that is no event. Throws for one from a newer odd. */
export function parseEvent(line: string, source: string): JournalEvent | undefined {
  const event = parseJson(line);
  if (!isObject(event)) return undefined;
  if (typeof event.version === "number" && event.version > JOURNAL_VERSION) {
    throw new UserError(
      `${source} has version ${event.version}, and this odd reads up to ${JOURNAL_VERSION}.`,
      "Please upgrade odd.",
    );
  }
  const type = String(event.type) as JournalEvent["type"];
  const isWhole = Object.hasOwn(IS_WHOLE, type) && isText(event.thread) && typeof event.at === "number" && IS_WHOLE[type](event);
  return isWhole ? (event as unknown as JournalEvent) : undefined;
}

export function damageAt(source: string, line: number, what = "is damaged"): UserError {
  const fix = "The file was left as it is. To go on from before the damage, remove that line and all after it.";
  return new UserError(`${source}:${line}: line ${line} of the journal ${what}.`, fix);
}

/** A torn last line is dropped. Damage anywhere else is an error that names its line. */
export function parseJournal(bytes: Buffer, source: string): Recorded {
  const events: JournalEvent[] = [];
  let intact = 0;
  for (let end = bytes.indexOf(10); end >= 0; end = bytes.indexOf(10, intact)) {
    const line = bytes.toString("utf8", intact, end);
    const event = parseEvent(line, source);
    if (!event && end === bytes.length - 1 && events.length && parseJson(line) === undefined) break;
    if (!event || (!events.length && event.type !== "run.started")) throw damageAt(source, events.length + 1);
    events.push(event);
    intact = end + 1;
  }
  const [start] = events;
  if (start?.type === "run.started") return { start, events, intact };
  throw new UserError(`${source} is empty: the run died before it had done anything.`, "Start it again with `odd run`.");
}

export function readJournal(file: string): Recorded {
  let bytes: Buffer;
  try {
    bytes = fs.readFileSync(file);
  } catch (error) {
    throw new UserError(`Cannot read the journal ${file}: ${errorReason(error)}.`);
  }
  return parseJournal(bytes, file);
}
