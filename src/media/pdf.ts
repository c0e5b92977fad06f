import { Decoder } from "./decoder.js";

const decoder = new Decoder<Uint8Array, string[]>("dist/pdf-worker.cjs", 384);

/** Returns the text of a PDF, with a mark before each page. It is empty if no page has text, as in a scan. */
export async function readPdf(bytes: Buffer, signal?: AbortSignal): Promise<{ text: string; pages: number }> {
  const pages = await decoder.decode(bytes, signal);
  const text = pages.some(Boolean) ? pages.map((page, index) => `[page ${index + 1}]\n${page}\n`).join("") : "";
  return { text, pages: pages.length };
}
