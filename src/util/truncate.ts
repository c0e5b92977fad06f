import { isObject, type JsonObject, mapValues } from "./json.js";

export const RESULT_BYTES = 30_000;
const ADVICE = "The result was cut. Ask for a smaller part to see the rest.";
const MIN_SHARE = 64;

const isContinuation = (byte: number | undefined): boolean => ((byte ?? 0) & 0xc0) === 0x80;
const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? "");

const cutMark = (bytes: number): string => `\n[… ${bytes} bytes cut …]\n`;

/** Returns at most the first `bytes` of a text, in whole characters. */
export function takeHead(text: string, bytes: number): string {
  const room = Buffer.allocUnsafe(Math.max(0, Math.min(bytes, Buffer.byteLength(text))));
  return room.toString("utf8", 0, room.write(text));
}

/** Returns at most the last `bytes` of a text, in whole characters. */
export function takeTail(text: string, bytes: number): string {
  const buffer = Buffer.from(text);
  let start = Math.max(0, buffer.length - bytes);
  while (isContinuation(buffer[start])) start++;
  return buffer.toString("utf8", start);
}

/** Replaces the middle of a text with a mark, so that `bytes` of the text stay. */
export function keepEnds(text: string, bytes: number): string {
  const size = Buffer.byteLength(text);
  if (size <= bytes) return text;
  const head = takeHead(text, bytes >> 1);
  const tail = takeTail(text, bytes >> 1);
  return head + cutMark(size - Buffer.byteLength(head) - Buffer.byteLength(tail)) + tail;
}

/** Cuts every text and list that is larger than `share`. */
function shrink(value: unknown, share: number): unknown {
  if (typeof value === "string") return keepEnds(value, share);
  if (isObject(value)) return mapValues(value, (item) => shrink(item, share));
  if (!Array.isArray(value)) return value;
  const kept: unknown[] = [];
  for (let size = 0; kept.length < value.length && size < share; size += jsonBytes(kept.at(-1)) + 1) {
    kept.push(shrink(value[kept.length], share));
  }
  return kept;
}

/** A page of `read` loses lines from its end, and `next_offset` moves back, so that the page has no hole. */
function shortenPage(page: JsonObject, content: string, bytes: number): JsonObject {
  const lines = content.split(/(?<=\n)/);
  const offset = Number(page.next_offset ?? Number(page.total_lines) + 1) - lines.length;
  let size = 0;
  const fitting = lines.findIndex((line) => {
    size += jsonBytes(line) - 2;
    return size > bytes;
  });
  if (fitting < 0) return page;
  if (fitting > 0) return { ...page, content: lines.slice(0, fitting).join(""), next_offset: offset + fitting, truncated: true };
  const next = lines.length > 1 && { next_offset: offset + 1 };
  return { ...page, content: takeHead(lines[0] ?? "", bytes >> 1), ...next, truncated: true, hint: describeLongLine(offset) };
}

export const describeLongLine = (line: number): string =>
  `Line ${line} is too long, so only its start is shown. A command such as cut -b can show the rest.`;

/** Brings a tool's result down to about `bytes` of JSON, keeping its shape where that can be done. */
export function capResult(result: JsonObject, bytes = RESULT_BYTES): JsonObject {
  // The slack lets through what a tool has already cut to size, with the escapes that JSON adds.
  const maxBytes = bytes * 1.3;
  if (jsonBytes(result) <= maxBytes) return result;
  if (typeof result.content === "string" && typeof result.total_lines === "number") {
    const { content, ...rest } = result;
    const page = shortenPage({ content, ...(shrink(rest, bytes >> 2) as JsonObject) }, content, bytes);
    if (jsonBytes(page) <= maxBytes * 1.5) return page;
  }
  const notice = { truncated: true, hint: typeof result.hint === "string" ? keepEnds(result.hint, bytes >> 2) : ADVICE };
  for (let share = bytes; share >= MIN_SHARE; share = Math.floor(share * 0.7)) {
    const smaller = shrink(result, share) as JsonObject;
    if (jsonBytes(smaller) <= maxBytes) return { ...smaller, ...notice };
  }
  return { text: keepEnds(JSON.stringify(result), bytes >> 1), ...notice };
}
