import { isDeepStrictEqual } from "node:util";
import { structuredPatch } from "diff";
import type { AgentDefinition } from "../config/agent-config.js";
import type { TestCase } from "../config/suites/test-file.js";
import { type EventOf, MAIN, type RunEvent } from "../core/events.js";
import { hasFailed } from "../core/tool.js";
import { keepEnds } from "../util/truncate.js";
import { limitList } from "../util/words.js";
import { describeSetup, identifyAttachment, type Placeholders, type Recording, toYaml } from "./recording.js";
import { Script } from "./script.js";
import { getStepKey, isGivenByTest, StepTracker } from "./step-recording.js";

const MAX_LINES = 30;

/** The lines that differ, with `-` for the first text and `+` for the second. */
function formatChangedLines(before: string, after: string): string {
  const [from, to] = [before, after].map((text) => (text.endsWith("\n") ? text : `${text}\n`));
  const patch = structuredPatch("", "", from ?? "", to ?? "", "", "", { context: 1, timeout: 1000 });
  const lines = patch?.hunks.flatMap((hunk) => hunk.lines.map((line) => `${line[0]} ${line.slice(1)}`)) ?? [];
  if (!lines.length) return patch ? "(only in the final newline)" : "(too much to show)";
  return limitList(lines, MAX_LINES).join("\n");
}

const sayStale = (reason: string): string => `The recording is stale: ${reason}. Make it again with \`odd test --record\`.`;

export function describeStaleness(what: string, recorded: unknown, now: unknown): string[] {
  if (isDeepStrictEqual(recorded, now)) return [];
  const show = (value: unknown): string => (typeof value === "string" ? value : toYaml(value ?? null));
  return [`${sayStale(`${what} changed`)}\n${formatChangedLines(show(recorded), show(now))}`];
}

/** Plays a recording, and watches for the point from which it no longer fits the run. */
export class Replay {
  readonly script: Script;
  readonly #seen = new Set<string>();
  readonly #tracker: StepTracker;

  constructor(
    private readonly recording: Recording,
    private readonly agent: AgentDefinition,
    private readonly placeholders: Placeholders,
    /** What the test itself gives to steps. It holds in place of what the recording has for them. */
    private readonly given: TestCase["steps"],
  ) {
    this.#tracker = new StepTracker(agent);
    const { replies, steps = {}, agents } = placeholders.fill(recording);
    const recorded = Object.fromEntries(Object.entries(steps).filter(([key]) => !isGivenByTest(`${MAIN}/${key}`, given)));
    this.script = new Script(replies, { ...recorded, ...given }, ({ config }) => agents[config.name]?.mcp_tools);
  }

  /** Describes each difference from the recording that this event shows. */
  differences(event: RunEvent): string[] {
    if (isGivenByTest(event.thread, this.given)) return [];
    this.#tracker.add(event);
    if (event.type === "tool.ended") return this.#compareCall(event);
    if (event.type !== "agent.started" && event.type !== "user.message") return [];
    const key = getStepKey(event.thread);
    const step = this.recording.steps?.[key];
    if (this.#tracker.isStep(event.thread) && !step) return [sayStale(`it has no step ${key}`)];
    if (event.type === "agent.started")
      return step || !this.#seen.has(event.agent) ? this.#compareSetup(event, step?.prompt) : [];
    if (step) {
      const { replies: _replies, prompt: _prompt, ...asked } = step;
      return describeStaleness(`the step ${key}`, asked, this.placeholders.insert(this.#tracker.describe(event)));
    }
    if (event.thread !== MAIN) return [];
    return [
      ...describeStaleness("the task", this.recording.task, this.placeholders.insert(event.text)),
      ...describeStaleness("an attached file", this.recording.attachments, event.attachments?.map(identifyAttachment)),
    ];
  }

  #compareSetup(event: EventOf<"agent.started">, stepPrompt: string | undefined): string[] {
    const { agent } = event;
    this.#seen.add(agent);
    const recorded = this.recording.agents[agent];
    if (!recorded) return [sayStale(`it has no agent named "${agent}"`)];
    const now = this.placeholders.insert(describeSetup(this.agent, event));
    return [
      ...describeStaleness(`the model of "${agent}"`, recorded.model, now.model),
      ...describeStaleness(`the prompt of "${agent}"`, stepPrompt ?? recorded.prompt, now.prompt),
      ...describeStaleness(`the tools of "${agent}"`, recorded.tools, now.tools),
      ...describeStaleness(`the MCP servers of "${agent}"`, recorded.mcp, now.mcp),
    ];
  }

  #compareCall({ callId, name, result }: EventOf<"tool.ended">): string[] {
    const { args = {}, failed = false } = this.script.calls.get(callId) ?? {};
    if (failed === hasFailed(result)) return [];
    const call = `${name} ${keepEnds(JSON.stringify(args), 300)}`;
    const change = failed ? "failed when it was recorded, and succeeds now" : "succeeded when it was recorded, and fails now";
    return [`A call ${change}.\ncall:   ${call}\nresult: ${keepEnds(JSON.stringify(result), 1500)}`];
  }
}
