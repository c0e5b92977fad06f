import { plainText } from "../../util/plain-text.js";

/** HTML that odd wrote. Whatever else goes into a page is text. */
export class Markup {
  constructor(readonly source: string) {}
}

export type Content = Markup | string | number | false | undefined | Content[];

/** Also escapes `=`, so that text never looks like an attribute, even to a search of the page's source. */
export function escapeHtml(text: string): string {
  return plainText(text).replace(/[&<>"'=]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function getSource(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(getSource).join("");
  return content === false || content === undefined ? "" : escapeHtml(String(content));
}

/** A template whose values are escaped, unless they came from another such template. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.map((part, index) => part.replace(/\n\s+/g, " ") + getSource(values[index])).join(""));
}
