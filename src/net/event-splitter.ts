import { TooLargeError } from "../util/size-limits.js";

/**
 * Splits a stream of server-sent events into whole events, in linear time and with a limit on each.
 * The texts are Latin-1, one character for each byte, so a chunk may end inside a UTF-8 character.
 */
export class EventSplitter {
  /** What has come since the last whole event. */
  rest = "";
  #lastCharacter = "";

  constructor(
    private readonly subject: string,
    private readonly maxBytes: number,
  ) {}

  /** The events that this chunk completes, each with its blank line. All line ends become `\n`. */
  push(chunk: Buffer): string[] {
    const raw = chunk.toString("latin1");
    const text = (this.#lastCharacter === "\r" && raw[0] === "\n" ? raw.slice(1) : raw).replace(/\r\n?/g, "\n");
    const isAtLineStart = this.rest !== "" && /[\r\n]/.test(this.#lastCharacter);
    this.#lastCharacter = raw.at(-1) ?? this.#lastCharacter;

    const events: string[] = [];
    let start = 0;
    for (const match of text.matchAll(isAtLineStart ? /^\n|\n\n/g : /\n\n/g)) {
      const end = match.index + match[0].length;
      this.#append(text.slice(start, end));
      events.push(this.rest);
      this.rest = "";
      start = end;
    }
    this.#append(text.slice(start));
    return events;
  }

  #append(text: string): void {
    if (this.rest.length + text.length > this.maxBytes) throw new TooLargeError(this.subject, this.maxBytes);
    this.rest += text;
  }
}
