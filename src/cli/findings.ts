import type { Diagnostic, Finding } from "../config/diagnostic.js";
import { VERSION } from "../generated/version.js";
import { unique } from "../util/json.js";
import { oneLine, visibleText } from "../util/plain-text.js";
import type { Paint } from "../views/terminal/paint.js";

const MAX_EXCERPT = 120;
/** Characters that take two columns, so that the marks below a line stay under their word. */
const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60]/g;

const shown = (text: string): string => visibleText(text.replaceAll("\t", "→")).toWellFormed();
const displayWidth = (text: string): number => shown(text).replace(WIDE, "  ").length;

export function prettyFinding({ file, line, column, severity, message, hint, excerpt }: Finding, paint: Paint): string[] {
  const colour = { error: paint.red, warning: paint.yellow, note: paint.cyan }[severity];
  const start = excerpt.from > MAX_EXCERPT - 20 ? excerpt.from - 40 : 0;
  const text = excerpt.text.slice(start, start + MAX_EXCERPT);
  const from = excerpt.from - start;
  const marks =
    " ".repeat(displayWidth(text.slice(0, from))) +
    colour("^".repeat(displayWidth(text.slice(from, from + excerpt.length)) || 1));
  const number = String(line).padStart(4);
  const source = [`${paint.dim(`${number} |`)} ${shown(text)}`, `${paint.dim(`${" ".repeat(number.length)} |`)} ${marks}`];
  return [
    `${paint.bold(`${oneLine(file)}:${line}:${column}`)} ${colour(`${severity}:`)} ${oneLine(message)}`,
    ...(text ? source : []),
    `  ${paint.cyan("hint:")} ${oneLine(hint)}`,
    "",
  ];
}

/** Escaped as GitHub asks, so that text from a file cannot become a workflow command. */
export function githubAnnotation({ file, line, column, severity, code, message, hint }: Diagnostic): string {
  const data = (text: string): string => visibleText(text.replace(/[%\r\n]/g, encodeURIComponent));
  const property = (text: string): string => data(text).replace(/[:,]/g, encodeURIComponent);
  const command = severity === "note" ? "notice" : severity;
  return `::${command} file=${property(file)},line=${line},col=${column},title=odd ${code}::${data(`${message}\nhint: ${hint}`)}`;
}

export function sarifReport(diagnostics: Diagnostic[]): object {
  const results = diagnostics.map(({ file, line, column, severity, code, message, hint }) => {
    const artifactLocation = { uri: file.split("/").map(encodeURIComponent).join("/") };
    return {
      ruleId: code,
      level: severity,
      message: { text: `${message} (hint: ${hint})` },
      locations: [{ physicalLocation: { artifactLocation, region: { startLine: line, startColumn: column } } }],
    };
  });
  const driver = { name: "odd", version: VERSION, rules: unique(diagnostics.map(({ code }) => code)).map((id) => ({ id })) };
  return { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [{ tool: { driver }, results }] };
}
