import type { AgentDefinition } from "../config/agent-config.js";
import { MAIN, type RunEvent } from "../core/events.js";
import { hasFailed } from "../core/tool.js";
import { keepEnds } from "../util/truncate.js";
import { describeSetup, type Places, type Recording, withMarks, withPlaces } from "./recording.js";
import { Script } from "./script.js";
import { staleBecause, staleSetup } from "./staleness.js";

/** Plays a recording, and watches for the point from which it no longer fits the run. */
export class Replay {
  readonly script: Script;
  readonly #met = new Set<string>();

  constructor(
    private readonly recording: Recording,
    private readonly agent: AgentDefinition,
    private readonly places: Places,
  ) {
    const { replies, agents } = withPlaces(recording, places);
    this.script = new Script(replies, ({ config }) => agents[config.name]?.mcp_tools ?? []);
  }

  /** What this event shows to be different now. */
  differences(event: RunEvent): string[] {
    if (event.type === "user.message" && event.thread === MAIN) {
      return staleBecause("the task", this.recording.task, withMarks(event.text, this.places));
    }
    if (event.type === "agent.started" && !this.#met.has(event.agent)) {
      this.#met.add(event.agent);
      return staleSetup(
        event.agent,
        this.recording.agents[event.agent],
        withMarks(describeSetup(this.agent, event), this.places),
      );
    }
    if (event.type !== "tool.ended") return [];
    const { args, failed = false } = this.script.callWith(event.callId) ?? {};
    if (failed === hasFailed(event.result)) return [];
    const call = `${event.name} ${keepEnds(JSON.stringify(args ?? {}), 300)}`;
    const change = failed ? "failed when it was recorded, and succeeds now" : "succeeded when it was recorded, and fails now";
    return [`A call ${change}.\ncall:   ${call}\nresult: ${keepEnds(JSON.stringify(event.result), 1500)}`];
  }
}
