import type { Change, Effect } from "../../diff/change.js";
import { changesBetween, changesSince } from "../../diff/changes.js";
import { UserError } from "../../util/errors.js";
import { unique } from "../../util/json.js";
import { visibleText } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { createLoadContext } from "../load-context.js";

const EFFECTS: Effect[] = ["widens", "narrows", "neutral"];

/** With nothing left out, since the reader is to vouch for it. */
const shown = (text: string): string => visibleText(text).replaceAll("\n", "\\n");

function tally(changes: Change[]): string {
  if (!changes.length) return "No agent has changed.";
  const widening = changes.filter(({ effect }) => effect === "widens").length;
  const share = widening ? count(widening, "widens", "widen") : "none widens";
  return `${count(changes.length, "change")}, of which ${share} what an agent may do.`;
}

function textLines(changes: Change[]): string[] {
  const { paint } = stdout;
  const colours = { widens: paint.red, narrows: paint.green, neutral: paint.dim };
  const blocks = unique(changes.map(({ file }) => file)).flatMap((file) => {
    const own = changes.filter((change) => change.file === file);
    return [
      paint.bold(shown(file)),
      ...own.map(({ effect, key, message }) => `  ${colours[effect](effect.padEnd(7))}  ${shown(key)}: ${shown(message)}`),
      "",
    ];
  });
  return [...blocks, tally(changes)];
}

/** In a code span nothing is a link, a tag or a mention. Its fence is longer than any run of backticks inside. */
function codeCell(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  const padding = fence.length > 1 ? " " : "";
  return `${fence}${padding}${shown(text).replace(/(\\*)\|/g, "$1$1\\|")}${padding}${fence}`;
}

function markdownLines(changes: Change[]): string[] {
  const rows = changes.map(({ file, key, effect, message }) => [
    effect === "widens" ? "**widens**" : effect,
    ...[file, key, message].map(codeCell),
  ]);
  const table = [["Effect", "Agent", "Key", "Change"], Array(4).fill("---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  return [tally(changes), ...(changes.length ? ["", ...table] : [])];
}

function changesFor(args: Arguments): Promise<Change[]> {
  const base = args.text("base");
  const [oldFile, newFile, extra] = args.words;
  if (base) return changesSince(base, args.words, createLoadContext(), process.env);
  if (oldFile && newFile && !extra) return changesBetween(oldFile, newFile, createLoadContext());
  throw new UserError(
    "diff compares two files, or the work tree with a commit.",
    "Run: odd diff OLD NEW, or: odd diff --base main",
  );
}

export async function diffCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json", "markdown"]);
  const changes = (await changesFor(args)).toSorted((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));
  if (format === "json") stdout.json({ changes }, 2);
  else stdout.lines(format === "markdown" ? markdownLines(changes) : textLines(changes));
  return args.has("check") && changes.some(({ effect }) => effect === "widens") ? EXIT.failed : EXIT.done;
}
