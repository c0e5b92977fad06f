import type { Paint } from "./paint.js";

const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
const INLINE =
  /`([^`]+)`|\*\*([^*\s][^*]*)(?<!\s)\*\*|(?<![\w*])\*([^*\s][^*]*)(?<!\s)\*(?![\w*])|(?<![\w\]])\[([^[\]]+)\]\(([^()\s]+)\)/g;

export type InlineStyles = Record<"code" | "bold" | "italic" | "address", (text: string) => string>;

/** A link is spelt out, so that where it leads can be seen. */
export function styleInline(text: string, styles: InlineStyles): string {
  return text.replace(INLINE, (_whole, code?: string, bold?: string, italic?: string, label?: string, url?: string) => {
    if (code) return styles.code(code);
    if (bold) return styles.bold(styleInline(bold, styles));
    return italic ? styles.italic(italic) : `${styleInline(label ?? "", styles)} ${styles.address(`(${url})`)}`;
  });
}

export interface MarkdownLine {
  kind: "fence" | "code" | "heading" | "quote" | "text";
  /** Without the mark of a heading or a quote. */
  text: string;
}

/** Light Markdown, read a line at a time, so that it can be shown as it streams. */
export class MarkdownReader {
  #openFence?: string;

  /** A line that is whole. */
  read(text: string): MarkdownLine {
    const line = this.peek(text);
    if (line.kind === "fence") this.#openFence = this.#openFence ? undefined : FENCE.exec(text)?.[1];
    return line;
  }

  /** A line that may still grow. */
  peek(text: string): MarkdownLine {
    const [, fence] = FENCE.exec(text) ?? [];
    if (this.#openFence) return { kind: fence?.startsWith(this.#openFence) && fence === text.trim() ? "fence" : "code", text };
    if (fence) return { kind: "fence", text };
    const [, heading] = /^#{1,6} +(.*)/s.exec(text) ?? [];
    if (heading) return { kind: "heading", text: heading };
    if (/^>( |$)/.test(text)) return { kind: "quote", text: text.slice(2) };
    return { kind: "text", text: text.replace(/^(\s*)[-*] /, "$1• ") };
  }
}

export function paintMarkdown({ kind, text }: MarkdownLine, paint: Paint): string {
  if (kind === "fence") return paint.dim(text);
  if (kind === "code") return paint.cyan(text);
  const styled = styleInline(text, { code: paint.cyan, bold: paint.bold, italic: paint.italic, address: paint.dim });
  if (kind === "heading") return paint.bold(paint.underline(styled));
  return kind === "quote" ? paint.dim("▎ ") + styled : styled;
}
