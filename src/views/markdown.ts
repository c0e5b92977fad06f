import type { Paint } from "./paint.js";

const FENCE = /^\s*(```|~~~)/;
const INLINE = /`([^`]+)`|\*\*([^*]+)\*\*|(?<![\w*])\*([^*\s][^*]*)\*(?![\w*])|\[([^[\]]+)\]\(([^()\s]+)\)/g;

/** Light Markdown, a line at a time, so that it can be shown as it streams. */
export class Markdown {
  #inCode = false;

  constructor(private readonly paint: Paint) {}

  /** A line that is whole. */
  line(text: string): string {
    const styled = this.preview(text);
    if (FENCE.test(text)) this.#inCode = !this.#inCode;
    return styled;
  }

  /** A line that may still grow. */
  preview(text: string): string {
    const { paint } = this;
    if (!paint.isColorSupported) return text;
    if (FENCE.test(text)) return paint.dim(text);
    if (this.#inCode) return paint.cyan(text);
    const [, heading] = /^#{1,6} +(.*)/.exec(text) ?? [];
    if (heading) return paint.bold(paint.underline(this.#inline(heading)));
    if (text.startsWith("> ")) return paint.dim("▎ ") + this.#inline(text.slice(2));
    return this.#inline(text.replace(/^(\s*)[-*] /, "$1• "));
  }

  #inline(text: string): string {
    const { paint } = this;
    return text.replace(INLINE, (_whole, code?: string, bold?: string, italic?: string, label?: string, url?: string) => {
      if (code) return paint.cyan(code);
      if (bold) return paint.bold(this.#inline(bold));
      return italic ? paint.italic(italic) : `${label} ${paint.dim(`(${url})`)}`;
    });
  }
}
