import type { EventOf } from "../../core/events.js";
import { listShownLines, revealText } from "../../permissions/request-text.js";
import { oneLine } from "../../util/plain-text.js";
import { describeActionEnding } from "../actions.js";
import { indent, type Paint } from "./paint.js";

/** An action that `--no-send` holds back is shown whole, since a resume sends it as it is. */
export function formatHeldAction({ name, request, changes }: EventOf<"action.prepared">, paint: Paint): string[] {
  const lines = [...listShownLines(request), ...(changes ? revealText(changes).trimEnd().split("\n") : [])];
  const heading = `${paint.yellow("→")} ${paint.bold(oneLine(name))} ${paint.dim("· not sent, because of --no-send")}`;
  return [heading, ...indent(lines, paint.yellow)];
}

export function formatActionEnding(event: EventOf<"action.ended">, paint: Paint): string[] {
  const marks = { done: paint.green("✔"), failed: paint.red("✘"), unknown: paint.yellow("?"), skipped: "–", denied: "–" };
  return [`${marks[event.status]} ${paint.bold(oneLine(event.name))} ${paint.dim(`· ${describeActionEnding(event)}`)}`];
}
