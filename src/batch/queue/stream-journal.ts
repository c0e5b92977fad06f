import { randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import type { Journal, JournalEvent } from "../../core/events.js";
import type { JobResult } from "../../jobs/job-runner.js";
import { parseEvent } from "../../journal/read.js";
import { SharedTexts } from "../../journal/shared-texts.js";
import { unlessAborted } from "../../util/async.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { PREFIX, TTL_SECONDS } from "./batch-state.js";

/** Another worker has written to the journal, so the row is no longer this one's. */
export class TakenOver extends UserError {}

interface Entry {
  /** Places count from 1. The entry's id in the stream is `0-PLACE`. */
  place: number;
  kind: string;
  text: string;
  /** The writer is a random name, which differs for each attempt at the row. */
  writer: string;
}

/** Identifies an entry and all before it. A place alone does not: after a loss, another worker may fill it. */
const formatPosition = (entry: Entry | undefined): string => (entry ? `0-${entry.place} ${entry.writer}` : "");

/** Adds an entry only if the stream ends at the expected position. Returns the position at which it ends now. */
const APPEND_SCRIPT = `
local expected, id, kind, text, writer, seconds = unpack(ARGV)
local last = redis.call("XREVRANGE", KEYS[1], "+", "-", "COUNT", 1)[1]
local position = last and last[1] .. " " .. last[2][4] or ""
if position ~= expected then return position end
redis.call("XADD", KEYS[1], id, kind, text, "writer", writer)
redis.call("EXPIRE", KEYS[1], seconds)
return id .. " " .. writer`;

/**
 * A row's journal in a Redis stream. An entry is added only right after the one that its worker knows as the last.
 * So the stream never gets a hole, and of two workers that both think they have the row, only one can continue.
 */
export class StreamJournal implements Journal {
  /** The events since the row last began. */
  past: JournalEvent[] = [];
  /** The row has a result once it has ended. */
  result?: JobResult;
  readonly #entries: Entry[] = [];
  readonly #writer = randomBytes(6).toString("hex");
  #texts = new SharedTexts();
  #last = Promise.resolve();

  private constructor(
    private readonly redis: Redis,
    private readonly key: string,
    private readonly signal?: AbortSignal,
  ) {}

  /** Once `signal` aborts, writes fail instead of waiting for Redis. */
  static async open(redis: Redis, id: string, signal?: AbortSignal): Promise<StreamJournal> {
    const journal = new StreamJournal(redis, `${PREFIX}:journal:${id}`, signal);
    let isDamaged = false;
    for (const [entryId, [kind = "", text = "", , writer = ""]] of await redis.xrange(journal.key, "-", "+")) {
      const place = Number(entryId.split("-")[1]);
      if (place !== journal.#nextPlace) isDamaged = true;
      journal.#entries.push({ place, kind, text, writer });
      if (kind === "result") journal.result = JSON.parse(text);
      else if (kind === "restart") {
        journal.#forgetPast();
        isDamaged = false;
      } else {
        const event = parseEvent(text, journal.key, journal.#texts);
        if (event) journal.past.push(event);
        else isDamaged = true;
      }
    }
    if (isDamaged && !journal.result) await journal.startOver();
    return journal;
  }

  /** The position of the last entry, which may still be on its way to Redis. */
  get position(): string {
    return formatPosition(this.#entries.at(-1));
  }

  includes(position: string): boolean {
    return this.#indexOf(position) >= 0;
  }

  append(event: JournalEvent): Promise<void> {
    return this.#add("event", this.#texts.pack(event));
  }

  /** Begins the row again. Earlier entries stay in the stream, but no longer count. */
  startOver(): Promise<void> {
    this.#forgetPast();
    return this.#add("restart", "");
  }

  end(result: JobResult): Promise<void> {
    return this.#add("result", JSON.stringify(result));
  }

  /** The stream stays open, since the result follows the run's last event. */
  close(): void {}

  #forgetPast(): void {
    this.past = [];
    this.#texts = new SharedTexts();
  }

  get #nextPlace(): number {
    return (this.#entries.at(-1)?.place ?? 0) + 1;
  }

  #indexOf(position: string): number {
    return this.#entries.findLastIndex((entry) => formatPosition(entry) === position);
  }

  /** Adds one entry at a time, and none after a failure. */
  #add(kind: "event" | "restart" | "result", text: string): Promise<void> {
    this.#last = this.#last.then(async () => {
      let index = this.#entries.push({ place: this.#nextPlace, kind, text, writer: this.#writer }) - 1;
      // If Redis has lost earlier entries, it answers with their position, and they are sent again first.
      while (index < this.#entries.length) {
        const position = await this.#send(index);
        if (position && !this.includes(position)) throw new TakenOver("Another worker has taken the row over.");
        index = this.#indexOf(position) + 1;
      }
    });
    return this.#last;
  }

  async #send(index: number): Promise<string> {
    const { place, kind, text, writer } = this.#entries[index] as Entry;
    const args = [formatPosition(this.#entries[index - 1]), `0-${place}`, kind, text, writer, TTL_SECONDS];
    try {
      return String(await unlessAborted(this.redis.eval(APPEND_SCRIPT, 1, this.key, ...args), this.signal));
    } catch (error) {
      throw new UserError(`Cannot write the journal ${this.key}: ${errorMessage(error)}`);
    }
  }
}
