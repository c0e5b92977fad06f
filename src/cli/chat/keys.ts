// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are what a terminal sends
import { plainText } from "../../util/plain-text.js";

/** Replaces each newline when a message of several lines is recalled as one line. */
export const NEWLINE_MARK = "␤";
export const ESCAPE = "\x1b";
const PASTE = { start: "\x1b[200~", end: "\x1b[201~" };
/** Matches several lines or a long one with no control key. Nobody types that much between two reads. */
const LOOKS_PASTED = /^(?=[^\r\n]*[\r\n]+[^\r\n]|[^\r\n]{100})[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]*$/;
/** Enter, Ctrl-C, Ctrl-D and Ctrl-Z change who the keys after them are for, so each is an input by itself. */
const ENDING_KEY = /(\r\n|[\r\n\x03\x04\x1a])/;

/** Keys as the terminal sent them, or pasted text, which holds no key and ends its lines with a newline. */
export interface Input {
  text: string;
  isPasted: boolean;
}

export const keys = (text: string): Input => ({ text, isPasted: false });
export const pasted = (text: string): Input => ({ text: plainText(text.replace(/\r\n?/g, "\n")), isPasted: true });

/** Where the terminal does not mark a paste, its last line end looks the same as Enter, and counts as Enter. */
function unmarked(text: string): Input[] {
  if (!LOOKS_PASTED.test(text)) return text.split(ENDING_KEY).filter(Boolean).map(keys);
  const body = text.replace(/(\r\n?|\n)$/, "");
  return body === text ? [pasted(text)] : [pasted(body), keys("\r")];
}

/** Separates pasted text from keys, wherever the chunks happen to end. */
export class KeyReader {
  #isPasting = false;
  #paste: string[] = [];
  /** The end of the last chunk, where it may be the start of a mark. */
  #undecided = "";

  read(chunk: string): Input[] {
    const inputs: Input[] = [];
    let rest = this.#undecided + chunk;
    for (;;) {
      const mark = this.#isPasting ? PASTE.end : PASTE.start;
      const at = rest.indexOf(mark);
      const last = rest.lastIndexOf("\x1b");
      const decided = last >= 0 && mark.startsWith(rest.slice(last)) ? last : rest.length;
      const end = at >= 0 ? at : decided;
      if (this.#isPasting) this.#paste.push(rest.slice(0, end));
      else inputs.push(...unmarked(rest.slice(0, end)));
      this.#undecided = rest.slice(end);
      if (at < 0) return inputs;
      if (this.#isPasting) inputs.push(pasted(this.#paste.splice(0).join("")));
      this.#isPasting = !this.#isPasting;
      rest = rest.slice(at + mark.length);
    }
  }

  /** Call this after a pause. An escape character that nothing has followed by then was the Esc key. */
  takeEscape(): boolean {
    const isEscape = this.#undecided === ESCAPE && !this.#isPasting;
    if (isEscape) this.#undecided = "";
    return isEscape;
  }
}
