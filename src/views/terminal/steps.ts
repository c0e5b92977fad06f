import type { EventOf } from "../../core/events.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import { describeEnding, describeItem, describeRounds, formatStepResult, nameStep, REQUEST_KINDS } from "../steps.js";
import { excerpt } from "./calls.js";
import { indent, type Paint } from "./paint.js";
import { measureWidth, truncateToWidth } from "./width.js";

const MAX_RESULT_LINES = 6;

type Start = EventOf<"step.started">;
type End = EventOf<"step.ended">;
type StepEvent = Start | End | EventOf<"step.repeated">;

/** Turns the events of steps into lines. An item gets one line, when it ends, since there may be a thousand. */
export class StepLines {
  readonly #starts = new Map<string, Start>();
  /** For each step, the latest status of each of its items. */
  readonly #items = new Map<string, Map<number, End["status"]>>();

  constructor(private readonly paint: Paint) {}

  format(event: StepEvent, width: number): string[] {
    if (event.type === "step.ended") return this.#formatEnd(event, width);
    if (event.type === "step.repeated") return [this.#formatRound(event, event.round, width)];
    this.#starts.set(event.position, event);
    const { kind, item, items, label = "", parallel, maxRounds } = event;
    if (maxRounds) return [this.#formatRound(event, 1, width)];
    if (item || (kind === "steps" && !parallel)) return [];
    const work = parallel ? "in parallel" : (REQUEST_KINDS[kind] ?? label);
    const subject = items ? count(items.length, "item") : work;
    return [this.#formatHeading(this.paint.blue("▸"), event, [], subject, width)];
  }

  /** Names a step with its round and its item. */
  name(event: StepEvent): string {
    return [nameStep(event), ...this.#describePlace(event)].join(", ");
  }

  #describePlace(event: StepEvent): string[] {
    const total = this.#starts.get(event.parent ?? "")?.items?.length;
    return [describeRounds(event), event.item ? `item ${event.item}${total ? `/${total}` : ""}` : ""].filter(Boolean);
  }

  #formatRound(event: StepEvent, round: number, width: number): string {
    const { maxRounds = 0 } = this.#starts.get(event.position) ?? {};
    const subject = `round ${round}${round <= maxRounds ? ` of ${maxRounds}` : ""}`;
    return this.#formatHeading(this.paint.blue("↻"), event, [], subject, width);
  }

  #formatHeading(mark: string, event: StepEvent, facts: string[], subject: string, width: number): string {
    const name = nameStep(event);
    const details = [...this.#describePlace(event), ...facts].flatMap((fact) => (fact ? `· ${fact}` : [])).join(" ");
    const cut = truncateToWidth(oneLine(subject), Math.max(20, width - 6 - measureWidth(name + details)));
    const { bold, dim } = this.paint;
    return [mark, bold(name), details && dim(details), cut && `${dim("·")} ${cut}`].filter(Boolean).join(" ");
  }

  #formatEnd(event: End, width: number): string[] {
    const { paint } = this;
    const { status, kind, item, failure, position, parent = "" } = event;
    const start = this.#starts.get(position);
    if (item) this.#items.set(parent, (this.#items.get(parent) ?? new Map()).set(item, status));
    const failedItems = [...(this.#items.get(position)?.values() ?? [])].filter((each) => each === "failed").length;
    const isCause = failure?.position === position;
    // A group's steps have said how it went, unless it is a loop that ran out of rounds.
    if (kind === "steps" && status !== "skipped" && !isCause) return [];
    const colour = { done: paint.green, skipped: paint.dim, failed: failure?.isTolerated ? paint.yellow : paint.red }[status];
    const facts = [
      describeEnding(event),
      failedItems ? `${failedItems} of ${count(start?.items?.length ?? 0, "item")} failed` : "",
      start && status !== "skipped" ? formatDuration(event.at - start.at) : "",
    ];
    const result = formatStepResult(event) || (isCause && !event.result?.exit_code ? failure.error.message : "");
    const value = item ? describeItem(this.#starts.get(parent)?.items?.[item - 1]) : "";
    const isOneLine = item !== undefined && status === "done";
    const subject = isOneLine && result ? `${value} → ${result.slice(0, width)}` : value;
    const body = isOneLine ? [] : excerpt(result, MAX_RESULT_LINES, width - 4);
    const mark = colour({ done: "✔", skipped: "–", failed: "✘" }[status]);
    return [this.#formatHeading(mark, event, facts, subject, width), ...indent(body.map(paint.dim), paint.dim)];
  }
}
