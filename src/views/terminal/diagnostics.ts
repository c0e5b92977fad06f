import type { Finding } from "../../config/diagnostic.js";
import { oneLine, visibleText } from "../../util/plain-text.js";
import type { Paint } from "./paint.js";
import { measureWidth } from "./width.js";

const MAX_EXCERPT = 120;

const makeVisible = (text: string): string => visibleText(text.replaceAll("\t", "→")).toWellFormed();
const measureExcerpt = (text: string): number => measureWidth(makeVisible(text));

export function formatFinding({ file, line, column, severity, message, hint, excerpt }: Finding, paint: Paint): string[] {
  const colour = { error: paint.red, warning: paint.yellow, note: paint.cyan }[severity];
  const start = excerpt.from > MAX_EXCERPT - 20 ? excerpt.from - 40 : 0;
  const text = excerpt.text.slice(start, start + MAX_EXCERPT);
  const from = excerpt.from - start;
  const gap = " ".repeat(measureExcerpt(text.slice(0, from)));
  const marks = gap + colour("^".repeat(measureExcerpt(text.slice(from, from + excerpt.length)) || 1));
  const number = String(line).padStart(4);
  const source = [`${paint.dim(`${number} |`)} ${makeVisible(text)}`, `${paint.dim(`${" ".repeat(number.length)} |`)} ${marks}`];
  const heading = `${paint.bold(`${oneLine(file)}:${line}:${column}`)} ${colour(`${severity}:`)} ${oneLine(message)}`;
  return [heading, ...(text ? source : []), `  ${paint.cyan("hint:")} ${oneLine(hint)}`, ""];
}
