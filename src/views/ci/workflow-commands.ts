import type { Diagnostic } from "../../config/diagnostic.js";
import { visibleText } from "../../util/plain-text.js";

/**
 * A CI runner obeys commands in a job's output: `::name::value` at the start of a line, also after white space, and the
 * older `##[name]value` anywhere in a line. Azure Pipelines spells that `##vso[name]value`.
 */
const LINE_COMMAND = /^((?:[^\S\n\r\u2028\u2029]|\u0085)*)(?=::[a-z ])/gim;
const INLINE_COMMAND = /(##(?:vso)?)\[/gi;

/** Breaks each command with a backslash, which Markdown does not show. */
export function escapeWorkflowCommands(text: string): string {
  return text.replace(LINE_COMMAND, "$1\\").replace(INLINE_COMMAND, "$1\\[");
}

/** Breaks each command in JSON, without changing its value. No line of JSON starts with a colon. */
export function escapeWorkflowCommandsInJson(json: string): string {
  return json.replace(INLINE_COMMAND, "$1\\u005b");
}

/** Breaks each command in the text of XML or HTML, without changing its value. */
export function escapeWorkflowCommandsInXml(text: string): string {
  return text.replaceAll("::", "&#58;:").replace(INLINE_COMMAND, "$1&#91;");
}

/** Escapes the text as GitHub requires, so that text from a file cannot become a workflow command. */
export function formatGithubAnnotation({ file, line, column, severity, code, message, hint }: Diagnostic): string {
  const data = (text: string): string => visibleText(text.replace(/[%\r\n]/g, encodeURIComponent));
  const property = (text: string): string => data(text).replace(/[:,]/g, encodeURIComponent);
  const command = severity === "note" ? "notice" : severity;
  return `::${command} file=${property(file)},line=${line},col=${column},title=odd ${code}::${data(`${message}\nhint: ${hint}`)}`;
}
