import { setMaxListeners } from "node:events";
import { TerminatedError } from "../core/result.js";
import { onAbort } from "../util/async.js";
import { stdout } from "./console.js";

const EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };

/** Turns the first signal into an abort, so that the run is stopped and recorded. A second one ends odd at once. */
export class Interrupts {
  /** The exit code is set once a signal has come. */
  exitCode?: number;
  /** If this is set, SIGINT calls it and does not abort. The chat uses it. */
  onInterrupt?: () => void;
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;

  constructor() {
    setMaxListeners(0, this.signal);
    onAbort(stdout.closed.signal, () => this.#controller.abort());
    for (const [name, code] of Object.entries(EXIT_CODES)) {
      process.on(name, () => {
        if (name === "SIGINT" && this.onInterrupt) return this.onInterrupt();
        if (this.exitCode) process.exit(code);
        this.exitCode = code;
        this.#controller.abort(name === "SIGTERM" ? new TerminatedError() : undefined);
      });
    }
  }
}
