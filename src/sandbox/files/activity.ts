import type { RunEvent } from "../../core/events.js";
import { tryStat } from "../../util/files.js";
import { fileIdentity } from "./file-system.js";

/** File times are coarse, and can lie this far before the clock. */
const CLOCK_TICK_MS = 10;

/** What a run remembers of its files, also after a resume. A file that was created while one of its calls ran is the run's own. */
export class Activity {
  /** The identities of the files that the journal records as hidden, each with its first path. */
  readonly hidden = new Map<string, string>();
  readonly #periods: { from: number; to: number }[] = [];
  readonly #files = new Set<string>();
  /** These functions end the periods of the calls and steps whose end has not been seen. */
  readonly #open = new Map<string, (at: number) => void>();
  #lastEventAt = 0;

  /** Starts a period, and returns the function that ends it. */
  begin(from = Date.now()): (at?: number) => void {
    const period = { from, to: Infinity };
    this.#periods.push(period);
    return (at = Date.now()) => {
      period.to = at;
    };
  }

  /** Learns of the calls of MCP tools, and of all that happened before the run was resumed. */
  observe(event: RunEvent): void {
    const start = (key: string): unknown => this.#open.set(key, this.begin(event.at));
    if (event.type === "tool.started" && event.call.name !== "delegate") start(`${event.thread} ${event.call.id}`);
    else if (event.type === "step.started" && event.kind === "run") start(event.position);
    else if (event.type === "tool.ended") this.#end(`${event.thread} ${event.callId}`, event.at);
    else if (event.type === "step.ended") this.#end(event.position, event.at);
    else if (event.type === "run.ended") this.endAll(event.at);
    else if (event.type === "run.started") this.endAll();
    else if (event.type === "files.hidden") for (const { identity, path } of event.files) this.hidden.set(identity, path);
    this.#lastEventAt = event.at;
  }

  /** Ends the periods of the calls that were cut short, by default at the last event that is known. */
  endAll(at = this.#lastEventAt): void {
    for (const key of this.#open.keys()) this.#end(key, at);
  }

  /** Adds a file that a file tool has just written. */
  addFile(file: string): void {
    this.#files.add(fileIdentity(tryStat(file)));
  }

  hasCreated(file: string): boolean {
    const stats = tryStat(file);
    const born = Math.floor(stats?.birthtimeMs || stats?.ctimeMs || 0);
    const isInPeriod = this.#periods.some(({ from, to }) => born >= from - CLOCK_TICK_MS && born <= to);
    return isInPeriod || this.#files.has(fileIdentity(stats));
  }

  #end(key: string, at: number): void {
    this.#open.get(key)?.(at);
    this.#open.delete(key);
  }
}
