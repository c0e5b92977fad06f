// The message of `run` and `resume`: its words, standard input and `--attach`.
import type { Attachment } from "../core/attachments.js";
import { detectImageType, isBinaryInput, isPdf } from "../media/detect.js";
import { type AttachmentSource, readAttachments } from "../runtime/attachments/attachments.js";
import { unlessAborted } from "../util/async.js";
import { decodeInput } from "../util/decode.js";
import { errorReason, UserError } from "../util/errors.js";
import { MAX_INPUT_BYTES, readStream } from "../util/size-limits.js";
import type { Arguments } from "./command-line.js";
import { stderr } from "./console.js";
import { createLoadContext } from "./load-context.js";
import { LARGE_INPUT_FIX, stdinKind } from "./run-flags.js";

/** Text, or else an image or a PDF to attach. */
async function readStdin(signal: AbortSignal): Promise<{ text?: string; file?: AttachmentSource }> {
  const reading = readStream(process.stdin, MAX_INPUT_BYTES).catch((error: unknown) => {
    throw new UserError(`Cannot read standard input: ${errorReason(error)}.`, LARGE_INPUT_FIX);
  });
  const bytes = await unlessAborted(reading, signal);
  const extension = isPdf(bytes) ? "pdf" : detectImageType(bytes)?.replace("image/", "");
  if (extension) return { file: { name: `stdin.${extension}`, bytes } };
  if (!isBinaryInput(bytes)) return { text: decodeInput(bytes) };
  throw new UserError("Standard input is binary data.", "Send text, a PDF, or a PNG, JPEG, GIF or WebP image.");
}

/** The words as they were typed, with standard input for `-`. The text is undefined if there is none. */
export async function readMessage(
  words: string[],
  args: Arguments,
  signal: AbortSignal,
): Promise<{ text?: string; attachments: Attachment[] }> {
  const at = words.indexOf("-");
  if (at < 0 && stdinKind() === "data" && !args.has("quiet"))
    stderr.lines([stderr.paint.dim("note: standard input is not read; the word - in the task would read it.")]);
  const { text, file } = at < 0 ? {} : await readStdin(signal);
  const parts = at < 0 ? [words.join(" ")] : [words.slice(0, at).join(" "), text, words.slice(at + 1).join(" ")];
  const where = { ...createLoadContext(), envFile: args.text("env-file") };
  const attachments = await readAttachments([...args.all("attach"), ...(file ? [file] : [])], where, signal);
  return { text: words.length > (file ? 1 : 0) ? parts.filter(Boolean).join("\n\n") : undefined, attachments };
}
