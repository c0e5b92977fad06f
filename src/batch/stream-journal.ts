import type { Redis } from "ioredis";
import { messageOf, UserError } from "../core/errors.js";
import type { Journal, JournalEvent } from "../core/events.js";
import { parseEvent } from "../journal/read.js";
import { KEPT_SECONDS, PREFIX } from "./board.js";
import type { RowResult } from "./results.js";

/** Another worker has written to the journal, so the row is no longer this one's. */
export class TakenOver extends UserError {}

/**
 * A row's journal in a Redis stream. Every entry names its own place, and Redis refuses a place that is taken:
 * so of two workers that both think they have the row, only one can go on, and only one can give it a result.
 */
export class StreamJournal implements Journal {
  /** The events since the row last began. */
  past: JournalEvent[] = [];
  /** Set if the row has ended. */
  result?: RowResult;
  #length = 0;
  #last: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly redis: Redis,
    private readonly key: string,
  ) {}

  static async open(redis: Redis, id: string): Promise<StreamJournal> {
    const journal = new StreamJournal(redis, `${PREFIX}:journal:${id}`);
    let isDamaged = false;
    for (const [place, [kind, text = ""]] of await redis.xrange(journal.key, "-", "+")) {
      journal.#length = Number(place.split("-")[1]);
      const event = kind === "event" ? parseEvent(text, journal.key) : undefined;
      if (event) journal.past.push(event);
      else if (kind === "result") journal.result = JSON.parse(text);
      else journal.past = [];
      if (!event) isDamaged = kind === "event";
    }
    if (isDamaged && !journal.result) await journal.startOver();
    return journal;
  }

  append(event: JournalEvent): Promise<void> {
    return this.#add("event", JSON.stringify(event));
  }

  /** What came before stays in the stream, but no longer counts. */
  startOver(): Promise<void> {
    this.past = [];
    return this.#add("restart", "");
  }

  end(result: RowResult): Promise<void> {
    return this.#add("result", JSON.stringify(result));
  }

  /** The stream stays open, since the result follows the run's last event. */
  close(): void {}

  /** One at a time: an entry sent behind one that is refused could land beyond the other worker's. */
  #add(kind: "event" | "restart" | "result", text: string): Promise<void> {
    const added = this.#last.then(async () => {
      const place = ++this.#length;
      try {
        await this.redis.xadd(this.key, `0-${place}`, kind, text);
        if (place === 1 || kind === "result") await this.redis.expire(this.key, KEPT_SECONDS);
      } catch (error) {
        if (/equal or smaller/.test(messageOf(error))) throw new TakenOver("Another worker has taken the row over.");
        throw new UserError(`Cannot write the journal ${this.key}: ${messageOf(error)}`);
      }
    });
    this.#last = added;
    return added;
  }
}
