import fs from "node:fs";
import { JOURNAL_VERSION, type JournalEvent } from "../core/events.js";
import { apply, fold, getThread, type RunState } from "../core/state.js";
import { eventValidators } from "../generated/event-validators.js";
import { errorReason, UserError } from "../util/errors.js";
import { isObject, parseJson } from "../util/json.js";
import { readLines } from "../util/read-lines.js";
import { quote } from "../util/words.js";
import { dropReferences, type SharedTexts } from "./shared-texts.js";

export class EmptyJournalError extends UserError {}
export class NewerJournalError extends UserError {}

const UPGRADE = "Please upgrade odd.";
const FIRST_BYTES = '{"type":"run.started"';

/** A new type of event does not compile until `events.schema.json` describes it. */
const VALIDATORS: Record<JournalEvent["type"], (event: unknown) => boolean> = eventValidators;

/**
 * Returns undefined for a line that is no event, and throws for one from a newer odd. Every stored event passes through here,
 * so this is the place for migrations. Each version has only added to the one before, so none is needed yet. Without the
 * journal's `texts`, an attachment or a patch that repeats an earlier one is empty.
 */
export function parseEvent(line: string, source: string, texts?: SharedTexts): JournalEvent | undefined {
  const event = parseJson(line);
  if (!isObject(event)) return undefined;
  if (typeof event.version === "number" && event.version > JOURNAL_VERSION)
    throw new NewerJournalError(`${source} has version ${event.version}, and this odd reads up to ${JOURNAL_VERSION}.`, UPGRADE);
  const { type, thread, at } = event;
  if (typeof type !== "string" || typeof thread !== "string" || typeof at !== "number") return undefined;
  if (!Object.hasOwn(VALIDATORS, type))
    throw new NewerJournalError(`${source} has an event of the type ${quote(type)}, so a newer odd wrote it.`, UPGRADE);
  const whole = texts ? texts.unpack(event) : dropReferences(event);
  return whole && VALIDATORS[type as JournalEvent["type"]](whole) ? (whole as unknown as JournalEvent) : undefined;
}

function createDamageError(source: string, line: number, what = "is damaged"): UserError {
  const fix = "The file was left as it is. To continue from before the damage, remove that line and all after it.";
  return new UserError(`${source}:${line}: line ${line} of the journal ${what}.`, fix);
}

/** Reads a journal as a stream. Without `texts` it keeps nothing, and so its memory does not grow with the journal. */
export class JournalReader {
  /** How many bytes the events so far take. Anything after them is still being written, or was cut off by a crash. */
  intact = 0;
  #count = 0;

  constructor(
    private readonly file: string,
    readonly texts?: SharedTexts,
  ) {}

  /**
   * Yields the events that were written since the last call. An incomplete last line is left out. Damage anywhere else is an
   * error that names its line.
   */
  *read(): Generator<JournalEvent> {
    let fd: number | undefined;
    try {
      fd = fs.openSync(this.file, "r");
      yield* this.#parse(fd, fs.fstatSync(fd).size);
    } catch (error) {
      throw error instanceof UserError ? error : new UserError(`Cannot read the journal ${this.file}: ${errorReason(error)}.`);
    } finally {
      if (fd !== undefined) fs.closeSync(fd);
    }
    const fix = "Start it again with `odd run`.";
    if (!this.#count) throw new EmptyJournalError(`${this.file} is empty: the run died before it had done anything.`, fix);
  }

  *#parse(fd: number, size: number): Generator<JournalEvent> {
    for (const { text, start, length, isEnded } of readLines(fd, this.intact, size)) {
      // A crash can cut the first line short, but a file that begins in another way is not a journal.
      if (!isEnded && (this.#count || FIRST_BYTES.startsWith(text.slice(0, FIRST_BYTES.length)))) return;
      if (!isEnded) throw createDamageError(this.file, 1);
      const end = start + length + 1;
      const event = parseEvent(text, this.file, this.texts);
      if (!event && end === size && this.#count && parseJson(text) === undefined) return;
      if (!event || (!this.#count && event.type !== "run.started")) throw createDamageError(this.file, this.#count + 1);
      this.#count++;
      this.intact = end;
      yield event;
    }
  }
}

function canFollow(run: RunState, event: JournalEvent): boolean {
  const { request, pendingCalls, history } = getThread(run, event.thread);
  const isOpen = (id: string): boolean => pendingCalls.some(({ call, outcome }) => call.id === id && !outcome);
  switch (event.type) {
    case "model.replied":
      return request !== undefined && !pendingCalls.length;
    case "approval.decided":
      return run.approvals.waitingFor.some(({ id }) => id === event.requestId);
    case "tool.started":
      return isOpen(event.call.id);
    case "tool.ended":
      return isOpen(event.callId);
    case "context.compacted":
      return event.keepFrom > 0 && history.messages[event.keepFrom]?.role !== "toolResult";
    default:
      return true;
  }
}

/** Lines that are each well formed may still be missing or doubled. Resuming from those could run a call twice. */
export function requireOrder(events: readonly JournalEvent[], source: string): void {
  const run = fold([]);
  for (const [index, event] of events.entries()) {
    if (!canFollow(run, event)) throw createDamageError(source, index + 1, "does not follow from the lines before it");
    apply(run, event);
  }
}
