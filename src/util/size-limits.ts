// The limits on input whose size odd cannot know beforehand. docs/reference/limits.md lists them.
import fs from "node:fs";

export const MB = 1024 * 1024;

export const MAX_REPLY_BYTES = 128 * MB;
export const MAX_REPLY_EVENT_BYTES = 32 * MB;
/** Events are limited too, since tiny ones take far more time than their size suggests. */
export const MAX_REPLY_EVENTS = 2_000_000;
export const MAX_CALLS_IN_REPLY = 10_000;
export const MAX_MCP_MESSAGE_BYTES = 64 * MB;
export const MAX_SERVED_CALL_BYTES = 10 * MB;
export const MAX_PAGE_BYTES = 10 * MB;
/** Nested lists and quotations indent each line, so the text can be far larger than its HTML. */
export const MAX_PAGE_TEXT_BYTES = 32 * MB;
/** This limits standard input, and the file of one `--input`. */
export const MAX_INPUT_BYTES = 32 * MB;
/** This limits an image or a PDF, before it is decoded. */
export const MAX_MEDIA_FILE_BYTES = 50 * MB;
/** This limits all the files of one message, as they are sent. In base64 they must fit a request of 32 MB. */
export const MAX_ATTACHED_BYTES = 20 * MB;
/** This limits an attached text file, and the text of a PDF. */
export const MAX_ATTACHED_TEXT_BYTES = 10 * MB;
export const MAX_IMAGE_PIXELS = 52_000_000;
export const MAX_PDF_PAGES = 1000;
/** This limits `.env`, and each of git's config files. */
export const MAX_SETTINGS_FILE_BYTES = 10 * MB;
/** This limits a file that is held in memory as a whole. Node cannot make a string of 512 MB. */
export const MAX_FILE_BYTES = 500 * MB;
/** Depth is limited because redacting and recording a value are recursive. */
export const MAX_JSON_DEPTH = 200;

export class TooLargeError extends Error {
  constructor(subject: string, limit: number, unit: "bytes" | "events" = "bytes") {
    super(`${subject} is larger than the limit of ${unit === "bytes" ? `${limit / MB} MB` : `${limit} ${unit}`}`);
  }
}

/** Reads a stream to its end, and stops as soon as it passes the limit. */
export async function readStream(stream: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) throw new TooLargeError("it", maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Reads a file, and stops as soon as it passes the limit. The file may be a pipe or a device with no size and no end. */
export function readFileWithin(file: string, maxBytes: number): Buffer {
  const descriptor = fs.openSync(file, "r");
  try {
    if (fs.fstatSync(descriptor).size > maxBytes) throw new TooLargeError("it", maxBytes);
    const buffer = Buffer.allocUnsafe(64 * 1024);
    const chunks: Buffer[] = [];
    for (let size = 0; size <= maxBytes; ) {
      const length = fs.readSync(descriptor, buffer);
      if (!length) return Buffer.concat(chunks);
      chunks.push(Buffer.from(buffer.subarray(0, length)));
      size += length;
    }
    throw new TooLargeError("it", maxBytes);
  } finally {
    fs.closeSync(descriptor);
  }
}
