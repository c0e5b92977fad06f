/** Text as editors save it: UTF-8, or UTF-16 with a byte order mark. Throws on bytes that are neither. */
export function decodeText(bytes: Uint8Array): string {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  } catch {
    // The error below covers this too.
  }
  throw new Error("it is not UTF-8 or UTF-16 text; save it as UTF-8");
}
