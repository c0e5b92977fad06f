import { isObject, type JsonObject, mapValues } from "./json.js";

export const RESULT_BYTES = 30_000;
const ADVICE = "The result was cut. Ask for a smaller part to see the rest.";
const MIN_SHARE = 64;

const isContinuation = (byte: number | undefined): boolean => ((byte ?? 0) & 0xc0) === 0x80;
const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? "");

export const cutMark = (bytes: number): string => `\n[… ${bytes} bytes cut …]\n`;

/** The first `bytes` of a text at most, in whole characters. */
export function takeHead(text: string, bytes: number): string {
  const buffer = Buffer.from(text);
  let end = Math.min(bytes, buffer.length);
  while (end > 0 && isContinuation(buffer[end])) end--;
  return buffer.toString("utf8", 0, end);
}

/** The last `bytes` of a text at most, in whole characters. */
export function takeTail(text: string, bytes: number): string {
  const buffer = Buffer.from(text);
  let start = Math.max(0, buffer.length - bytes);
  while (isContinuation(buffer[start])) start++;
  return buffer.toString("utf8", start);
}

/** Cuts the middle out of a text, so that `bytes` of it stay, and a mark. */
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

/** Brings a tool's result down to about `bytes` of JSON, keeping its shape where that can be done. */
export function capResult(result: JsonObject, bytes = RESULT_BYTES): JsonObject {
  // The slack lets through what a tool has already cut to size, with the escapes that JSON adds.
  const maxBytes = bytes * 1.3;
  if (jsonBytes(result) <= maxBytes) return result;
  const notice = { truncated: true, hint: typeof result.hint === "string" ? keepEnds(result.hint, bytes >> 2) : ADVICE };
  for (let share = bytes; share >= MIN_SHARE; share = Math.floor(share * 0.7)) {
    const smaller = shrink(result, share) as JsonObject;
    if (jsonBytes(smaller) <= maxBytes) return { ...smaller, ...notice };
  }
  return { text: keepEnds(JSON.stringify(result), bytes >> 1), ...notice };
}
