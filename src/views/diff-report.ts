import type { Change, Effect } from "../diff/change.js";
import { unique } from "../util/json.js";
import { count } from "../util/words.js";
import { codeCell, escapeLine, formatMarkdownTable } from "./markdown-table.js";
import type { Paint } from "./terminal/paint.js";

const EFFECTS: Effect[] = ["widens", "narrows", "neutral"];

/** Changes that widen come first. */
export const sortByEffect = (changes: Change[]): Change[] =>
  changes.toSorted((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));

function summarize(changes: Change[]): string {
  if (!changes.length) return "No agent has changed.";
  const widening = changes.filter(({ effect }) => effect === "widens").length;
  const share = widening ? count(widening, "widens", "widen") : "none widens";
  return `${count(changes.length, "change")}, of which ${share} what an agent may do.`;
}

export function formatDiffText(changes: Change[], paint: Paint): string[] {
  const colours = { widens: paint.red, narrows: paint.green, neutral: paint.dim };
  const formatChange = ({ effect, key, message }: Change): string =>
    `  ${colours[effect](effect.padEnd(7))}  ${escapeLine(key)}: ${escapeLine(message)}`;
  const blocks = unique(changes.map(({ file }) => file)).flatMap((file) => {
    const own = changes.filter((change) => change.file === file);
    return [paint.bold(escapeLine(file)), ...own.map(formatChange), ""];
  });
  return [...blocks, summarize(changes)];
}

export function formatDiffMarkdown(changes: Change[]): string[] {
  const rows = changes.map(({ file, key, effect, message }) => [
    effect === "widens" ? "**widens**" : effect,
    ...[file, key, message].map(codeCell),
  ]);
  const table = formatMarkdownTable([["Effect", "Agent", "Key", "Change"], ...rows]);
  return [summarize(changes), ...(changes.length ? ["", ...table] : [])];
}
