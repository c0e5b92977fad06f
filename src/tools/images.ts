import type { ImageBlock } from "../core/messages.js";

/** Providers refuse a larger one, and keep refusing for as long as it is in the history. */
export const MAX_IMAGE = 3_750_000;

const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF[\s\S]{4}WEBP/, "image/webp"],
];

/** By its first bytes, since a provider refuses an image that is not what it is said to be. */
export function detectImageType(bytes: Buffer): string | undefined {
  const start = bytes.toString("latin1", 0, 12);
  return SIGNATURES.find(([signature]) => signature.test(start))?.[1];
}

/** Undefined for anything that not every provider takes. */
export function toImage(bytes: Buffer): ImageBlock | undefined {
  const mimeType = detectImageType(bytes);
  return mimeType && bytes.length <= MAX_IMAGE ? { type: "image", mimeType, data: bytes.toString("base64") } : undefined;
}

export const isBinary = (bytes: Buffer): boolean => bytes.subarray(0, 8000).includes(0);
