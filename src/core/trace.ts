import type { RunEvent } from "./events.js";
import type { RunState } from "./state.js";

/** The trace of one session. Unlike `onEvent`, it is the same whichever front end started the run. */
export interface RunTrace {
  /** `state` already includes the event. */
  onEvent(event: RunEvent, state: RunState): void;
  /** The session has stopped working. What has no ending event by now was interrupted, or waits for a person. */
  onIdle(isWaiting: boolean): void;
  /** Never rejects. */
  close(): Promise<void>;
}
