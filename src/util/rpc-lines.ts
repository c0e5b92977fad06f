export type RequestId = string | number;

/** How much of each end of an oversized message is searched for its id. */
const END_LENGTH = 1024;
// A message has one large member, so its id is either before or after it, among the small ones.
const ID = String.raw`"id"\s*:\s*(-?\d+|"[^"\\]*")\s*`;
const SMALL_MEMBER = String.raw`\s*"\w+"\s*:\s*"[^"\\]*"\s*`;
const ID_AT_START = new RegExp(String.raw`^\s*\{(?:${SMALL_MEMBER},)*\s*${ID},`);
const ID_AT_END = new RegExp(String.raw`,\s*${ID}(?:,${SMALL_MEMBER})*\}\s*$`);

function findId(pattern: RegExp, text: string): RequestId | undefined {
  const id = pattern.exec(text)?.[1];
  if (id === undefined) return undefined;
  return id.startsWith('"') ? id.slice(1, -1) : Number(id);
}

interface LineHandlers {
  onLine(line: string): void;
  /** Called once for each line that is too large: as soon as its id is known, or else at its end. */
  onTooLarge(id: RequestId | undefined): void;
}

/** Splits JSON-RPC over stdio into lines. A line over the limit is dropped as it comes, and the next one is read as usual. */
export class RpcLines {
  /** The size so far of the line that has not ended. */
  lineBytes = 0;
  #line = "";
  #skipping?: { isReported: boolean };

  constructor(
    private readonly maxBytes: number,
    private readonly handlers: LineHandlers,
  ) {}

  push(text: string): void {
    for (const [index, piece] of text.split("\n").entries()) {
      if (index > 0) this.#endLine();
      this.#append(piece);
    }
  }

  #append(piece: string): void {
    this.lineBytes += Buffer.byteLength(piece);
    this.#line += piece;
    if (this.lineBytes <= this.maxBytes) return;
    if (!this.#skipping) {
      const id = findId(ID_AT_START, this.#line.slice(0, END_LENGTH));
      this.#skipping = { isReported: id !== undefined };
      if (id !== undefined) this.handlers.onTooLarge(id);
    }
    this.#line = this.#line.slice(-END_LENGTH);
  }

  #endLine(): void {
    const [line, skipping] = [this.#line, this.#skipping];
    this.#line = "";
    this.lineBytes = 0;
    this.#skipping = undefined;
    if (!skipping) this.handlers.onLine(line);
    else if (!skipping.isReported) this.handlers.onTooLarge(findId(ID_AT_END, line));
  }
}
