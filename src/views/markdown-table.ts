// Markdown for a comment on a pull request.
import { visibleText } from "../util/plain-text.js";

/** Nothing is left out, because the reader may have to approve the text. */
export const escapeLine = (text: string): string => visibleText(text).replaceAll("\n", "\\n");

/** In a code span nothing is a link, a tag or a mention. Its fence is longer than any run of backticks inside. */
export function codeCell(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  const padding = fence.length > 1 ? " " : "";
  return `${fence}${padding}${escapeLine(text).replace(/(\\*)\|/g, "$1$1\\|")}${padding}${fence}`;
}

/** The first row is the header. */
export function formatMarkdownTable([header = [], ...rows]: string[][]): string[] {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
}
