import type { Change, Effect } from "../diff/change.js";
import { unique } from "../util/json.js";
import { visibleText } from "../util/plain-text.js";
import { count } from "../util/words.js";
import type { Paint } from "./terminal/paint.js";

const EFFECTS: Effect[] = ["widens", "narrows", "neutral"];

/** Changes that widen come first. */
export const sortByEffect = (changes: Change[]): Change[] =>
  changes.toSorted((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));

/** Nothing is left out, because the reader must approve the change. */
const escapeLine = (text: string): string => visibleText(text).replaceAll("\n", "\\n");

function summarize(changes: Change[]): string {
  if (!changes.length) return "No agent has changed.";
  const widening = changes.filter(({ effect }) => effect === "widens").length;
  const share = widening ? count(widening, "widens", "widen") : "none widens";
  return `${count(changes.length, "change")}, of which ${share} what an agent may do.`;
}

export function formatDiffText(changes: Change[], paint: Paint): string[] {
  const colours = { widens: paint.red, narrows: paint.green, neutral: paint.dim };
  const blocks = unique(changes.map(({ file }) => file)).flatMap((file) => {
    const own = changes.filter((change) => change.file === file);
    return [
      paint.bold(escapeLine(file)),
      ...own.map(
        ({ effect, key, message }) => `  ${colours[effect](effect.padEnd(7))}  ${escapeLine(key)}: ${escapeLine(message)}`,
      ),
      "",
    ];
  });
  return [...blocks, summarize(changes)];
}

/** In a code span nothing is a link, a tag or a mention. Its fence is longer than any run of backticks inside. */
function codeCell(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  const padding = fence.length > 1 ? " " : "";
  return `${fence}${padding}${escapeLine(text).replace(/(\\*)\|/g, "$1$1\\|")}${padding}${fence}`;
}

export function formatDiffMarkdown(changes: Change[]): string[] {
  const rows = changes.map(({ file, key, effect, message }) => [
    effect === "widens" ? "**widens**" : effect,
    ...[file, key, message].map(codeCell),
  ]);
  const table = [["Effect", "Agent", "Key", "Change"], Array(4).fill("---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  return [summarize(changes), ...(changes.length ? ["", ...table] : [])];
}
