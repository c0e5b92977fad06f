import type { FileHandle } from "node:fs/promises";
import { EndsCollector, redactEnds } from "../../core/ends.js";
import { detectImageType, isBinary, isPdf } from "../../media/detect.js";
import { prepareImage } from "../../media/image.js";
import { readPdf } from "../../media/pdf.js";
import { errorMessage } from "../../util/errors.js";
import { removeEscapeSequences } from "../../util/plain-text.js";
import { MAX_MEDIA_FILE_BYTES, readStream } from "../../util/size-limits.js";
import { describeLongLine, takeHead } from "../../util/truncate.js";
import { count } from "../../util/words.js";
import { defineBuiltin, parameters, TEXT, toHint } from "./define.js";

const CHUNK_BYTES = 1024 * 1024;
const NEWLINE = 10;
const NO_TEXT = "[This PDF has no text. Its pages may be scanned images.]";

export const describeInvalidText = (path: string): string =>
  `${path} is not valid UTF-8: \ufffd stands for the bytes that are not. edit keeps them, but cannot match them; write would lose them.`;

/** Returns an image, or the text of a PDF. */
async function readMedia(file: FileHandle, path: string, signal: AbortSignal) {
  try {
    // The file is read as a stream, since a background process may make the file grow.
    const bytes = await readStream(file.createReadStream({ start: 0, autoClose: false }), MAX_MEDIA_FILE_BYTES);
    return (await prepareImage(bytes, { signal })) ?? (await readPdf(bytes, signal));
  } catch (error) {
    signal.throwIfAborted();
    throw new Error(`Cannot read ${path}: ${errorMessage(error)}.`);
  }
}

/** Takes whole lines from `offset`, as many as fit a result as JSON. A first line that is too long by itself keeps its start. */
async function readPage(chunks: AsyncIterable<Buffer> | Buffer[], offset: number, limit: number, maxBytes: number) {
  const page = { text: new EndsCollector(), lines: 0, totalLines: 0, isFull: false };
  const line: Buffer[] = [];
  let size = 0;
  let isInLine = false;
  const isWanted = (): boolean => !page.isFull && page.lines < limit && page.totalLines + 1 >= offset;
  function take(piece: Buffer): void {
    size += piece.length > maxBytes ? piece.length : Buffer.byteLength(JSON.stringify(piece.toString())) - 2;
    if (page.lines === 0) page.text.add(piece);
    else if (size > maxBytes) page.isFull = true;
    else line.push(piece);
  }
  function endLine(): void {
    if (isWanted()) {
      for (const piece of line.splice(0)) page.text.add(piece);
      page.lines++;
    }
    page.totalLines++;
  }
  for await (const chunk of chunks) {
    for (let start = 0, end = 0; start < chunk.length; start = end) {
      end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      if (isWanted()) take(chunk.subarray(start, end));
      isInLine = chunk[end - 1] !== NEWLINE;
      if (!isInLine) endLine();
    }
  }
  if (isInLine) endLine();
  return page;
}

export const readTool = defineBuiltin<{ path: string; offset?: number; limit?: number }>({
  name: "read",
  description: "Read a text file, a PDF or an image. A long file comes in pages: continue from next_offset.",
  parameters: parameters(["path"], {
    path: TEXT,
    offset: { type: "integer", minimum: 1, description: "First line." },
    limit: { type: "integer", minimum: 1, description: "Lines." },
  }),
  traits: { access: "read", targets: ["path"] },
  display: {
    subject: ({ path }) => path,
    summary: (result) => (result.image ? "an image" : count(Number(result.total_lines), "line")),
  },
  async execute({ path, offset = 1, limit = Infinity }, { sandbox, redactor, maxResultBytes, attach, signal }) {
    const file = await sandbox.workspace.open(path);
    try {
      const { size } = await file.stat();
      const { buffer, bytesRead } = await file.read({ position: 0 });
      const start = buffer.subarray(0, bytesRead);
      const media = detectImageType(start) || isPdf(start) ? await readMedia(file, path, signal) : undefined;
      if (media && "image" in media) {
        const { mimeType, width, height } = media.image;
        attach({ images: [media.image] });
        return { image: mimeType, bytes: size, ...(media.isScaled && { scaled_to: `${width}x${height}` }) };
      }
      if (!media && isBinary(start))
        throw new Error(`${path} is a binary file (or UTF-16) of ${size} bytes. read takes UTF-8 text, PDFs and images.`);

      const options = { start: 0, autoClose: false, highWaterMark: Math.min(size + 1024, CHUNK_BYTES), signal };
      const chunks = media ? [Buffer.from(media.text || NO_TEXT)] : file.createReadStream(options);
      const page = await readPage(chunks, offset, limit, maxResultBytes);
      if (offset > Math.max(1, page.totalLines)) throw new Error(`${path} has only ${count(page.totalLines, "line")}.`);

      const { head, hasInvalidBytes } = redactEnds(page.text.finish(), redactor);
      const text = sandbox.workspace.isSavedOutput(path) ? redactor.text(removeEscapeSequences(head)) : head;
      const content = page.lines === 1 ? takeHead(text, maxResultBytes) : text;
      const isLineCut = content.length < text.length;
      return {
        content,
        total_lines: page.totalLines,
        ...(offset + page.lines <= page.totalLines && { next_offset: offset + page.lines }),
        ...((page.isFull || isLineCut) && { truncated: true }),
        ...toHint(isLineCut && describeLongLine(offset), hasInvalidBytes && describeInvalidText(path)),
      };
    } finally {
      await file.close();
    }
  },
});
