import { cutMark, keepEnds, takeHead, takeTail } from "../util/truncate.js";
import type { Redactor } from "./redact.js";

/** Well over what a result shows, so that a secret near the final cut is still whole when it is redacted. */
const KEPT_BYTES = 64 * 1024;

/** A text of any length, of which `head` and `tail` are kept. With no `tail`, `head` is all of it. */
export interface Ends {
  head: string;
  tail: string;
  bytes: number;
}

/** Keeps the start and the end of a stream, in bounded memory. */
export class EndsCollector {
  bytes = 0;
  readonly #head: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;

  add(chunk: Buffer): void {
    const headRoom = Math.max(0, KEPT_BYTES - this.bytes);
    this.bytes += chunk.length;
    if (headRoom) this.#head.push(chunk.subarray(0, headRoom));
    if (chunk.length <= headRoom) return;
    this.#tail.push(chunk.subarray(headRoom));
    this.#tailBytes += chunk.length - headRoom;
    for (let [first] = this.#tail; first && this.#tailBytes - first.length >= KEPT_BYTES; [first] = this.#tail) {
      this.#tailBytes -= first.length;
      this.#tail.shift();
    }
  }

  /** What is kept, which is all that came until the stream grows large. */
  get kept(): Buffer {
    return Buffer.concat([...this.#head, ...this.#tail]);
  }

  finish(): Ends {
    const { kept, bytes } = this;
    if (kept.length === bytes) return { head: kept.toString(), tail: "", bytes };
    return { head: kept.toString("utf8", 0, KEPT_BYTES), tail: kept.toString("utf8", KEPT_BYTES), bytes };
  }
}

/** Redacts first and cuts second, so that no cut leaves half of a secret to be seen. */
export function showEnds({ head, tail, bytes }: Ends, maxBytes: number, redactor: Redactor): { text: string; isCut: boolean } {
  const redacted = redactor.text(head);
  if (!tail) return { text: keepEnds(redacted, maxBytes), isCut: Buffer.byteLength(redacted) > maxBytes };
  const margin = redactor.maxSecretLength + 3;
  const start = takeHead(redacted.slice(0, -margin), maxBytes >> 1);
  const end = takeTail(redactor.text(tail).slice(margin), maxBytes >> 1);
  return { text: start + cutMark(bytes - Buffer.byteLength(start) - Buffer.byteLength(end)) + end, isCut: true };
}
