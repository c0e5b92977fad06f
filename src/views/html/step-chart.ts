// The steps of a workflow as bars on a time axis.
import { type JournalEvent, MAIN } from "../../core/events.js";
import { formatDuration } from "../../util/duration.js";
import { count } from "../../util/words.js";
import { describeEnding, describeItem, describeRounds, nameStep, REQUEST_KINDS } from "../steps.js";
import { type Content, html, type Markup } from "./markup.js";
import type { Entry, Outline, StepOutline } from "./outline.js";
import { joinWithDots } from "./parts.js";
import { percent } from "./plot.js";

const MAX_LANES = 16;
/** A bar takes at least this share of the axis, so that a short step can be seen. */
const MIN_WIDTH = 0.008;

/** Returns the CSS class for the step's status. */
export const classifyStep = ({ end }: StepOutline): string =>
  end?.failure?.isTolerated ? "tolerated" : (end?.status ?? "unfinished");

/** Turns the step's position into the id of an element. */
export const getStepAnchor = ({ place }: StepOutline): string => place.position.replaceAll("#", "~");

/** Each event's time since the start, and the time of the last one. */
interface Clock {
  times: Map<JournalEvent | undefined, number>;
  total: number;
}

/** Leaves out the time in which the run had stopped or waited for a message. That may be days. */
export function measureTimes(events: JournalEvent[]): Clock {
  const clock: Clock = { times: new Map(), total: 0 };
  let hasStopped = false;
  for (const [index, event] of events.entries()) {
    const { type, thread, at } = event;
    const endsWait = hasStopped || type === "run.started" || (type === "user.message" && thread === MAIN);
    if (!endsWait) clock.total += Math.max(0, at - (events[index - 1] ?? event).at);
    // An answer can be recorded while the run has stopped.
    hasStopped = type === "run.ended" || (hasStopped && type !== "run.started");
    clock.times.set(event, clock.total);
  }
  return clock;
}

/** Lists facts such as the round, the item, and how the step ended. */
export function listStepFacts({ place, start, end, children }: StepOutline): string[] {
  const failed = start?.items ? children.filter((item) => item.end?.status === "failed").length : 0;
  const ending = end ? describeEnding(end) : "not finished";
  return [
    start?.items ? count(start.items.length, "item") : "",
    start?.parallel ? "in parallel" : "",
    start?.maxRounds ? count(children.at(-1)?.place.rounds[place.rounds.length] ?? 1, "round") : "",
    failed ? `${failed} failed` : ending,
  ].filter(Boolean);
}

function measureStep({ start, end }: StepOutline, { times, total }: Clock): [from: number, to: number] {
  return [times.get(start ?? end) ?? 0, times.get(end) ?? total];
}

/** The items of a step share its row. Those that ran at the same time are drawn below each other. */
function renderBars(steps: StepOutline[], clock: Clock): Markup[] {
  const total = Math.max(1, clock.total);
  const laneEnds: number[] = [];
  const bars = steps.map((step) => {
    const [from, to] = measureStep(step, clock);
    const free = laneEnds.findIndex((end) => end <= from);
    const next = laneEnds.length < MAX_LANES ? laneEnds.length : (step.place.item ?? 0) % MAX_LANES;
    const lane = free >= 0 ? free : next;
    laneEnds[lane] = to;
    return { step, from, to, lane };
  });
  // SVG draws in order, and a bar that did not succeed must not be covered by another.
  bars.sort((a, b) => Number(classifyStep(a.step) !== "done") - Number(classifyStep(b.step) !== "done"));
  return bars.map(({ step, from, to, lane }) => {
    const name = step.place.item ? `item ${step.place.item}: ${describeItem(step.item)}` : nameStep(step.place);
    const tip = joinWithDots([name, ...listStepFacts(step), formatDuration(to - from)]);
    const group = step.place.kind === "steps" && "group";
    return html`<a href="#${getStepAnchor(step)}" tabindex="-1"><rect class="${classifyStep(step)} ${group}"
      x="${percent(from / total)}" width="${percent(Math.max(MIN_WIDTH, (to - from) / total))}"
      y="${percent(lane / laneEnds.length)}" height="${percent(1 / laneEnds.length)}"><title>${tip}</title></rect></a>`;
  });
}

export function renderStepChart({ main, threads }: Outline, clock: Clock): Content {
  const renderRows = (entries: Entry[], depth: number): Markup[] =>
    entries.flatMap((step) => {
      if (step.type !== "step") return [];
      const { place, start, children } = step;
      const [from, to] = measureStep(step, clock);
      const facts = [
        describeRounds(place),
        REQUEST_KINDS[place.kind],
        ...listStepFacts(step),
        start && formatDuration(to - from),
      ];
      const row = html`<span>${"\u2003".repeat(depth)}<a href="#${getStepAnchor(step)}">${nameStep(place)}</a>
        <span class="dim">${joinWithDots(facts)}</span></span><svg class="bars ${start?.items && "items"}"
        aria-hidden="true">${start && renderBars(start.items ? children : [step], clock)}</svg>`;
      return start?.items ? row : [row, ...renderRows(threads.get(place.position)?.entries ?? children, depth + 1)];
    });
  const rows = renderRows(main.entries, 0);
  const ticks = [0, 0.5, 1].map((share) => html`<span>${formatDuration(share * clock.total)}</span>`);
  return rows.length > 0 && html`<div class="steps">${rows}<span></span><div class="axis dim">${ticks}</div></div>`;
}
