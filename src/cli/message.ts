// The message of `run` and `resume` is made of their words, standard input and `--attach`.
import fs from "node:fs";
import { setImmediate } from "node:timers/promises";
import type { Attachment } from "../core/attachments.js";
import { detectImageType, isBinaryInput, isPdf } from "../media/detect.js";
import { type AttachmentContext, type AttachmentSource, readAttachments } from "../runtime/attachments/attachments.js";
import { unlessAborted } from "../util/async.js";
import { decodeInput } from "../util/decode.js";
import { errorReason, UserError } from "../util/errors.js";
import { MAX_INPUT_BYTES, readStream } from "../util/size-limits.js";
import type { Arguments } from "./command-line.js";
import { createLoadContext } from "./context.js";
import { LARGE_INPUT_FIX, stdinKind } from "./run-flags.js";

export interface Message {
  text?: string;
  attachments: Attachment[];
  /** Throws if data has arrived on a standard input that the message does not read. */
  requireNoUnreadData?: () => Promise<void>;
}

/**
 * Returns a check for data on standard input, which never waits for a pipe. It takes all that has arrived: after a partial
 * read, a `while read` loop around odd would continue with the remains of a line.
 */
function watchStdin(): () => Promise<void> {
  let hasData = false;
  process.stdin.on("data", (chunk) => {
    hasData ||= /\S/.test(chunk.toString());
  });
  const ended = new Promise((resolve) => process.stdin.on("end", resolve).on("error", resolve));
  const isFile = fs.fstatSync(0).isFile();
  return async () => {
    // Node polls a pipe once between two turns of the event loop.
    await (isFile ? ended : setImmediate().then(() => setImmediate()));
    if (!hasData) return;
    throw new UserError(
      "There is data on standard input, and the task has no `-` to read it.",
      "Add the word - where the data belongs in the task, or add </dev/null if it is not meant for odd, as in a `while read` loop.",
    );
  };
}

/** Reads text, or else an image or a PDF to attach. */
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

/** Joins the words as they were typed, with standard input in place of `-`. */
export async function readMessage(
  words: string[],
  args: Arguments,
  signal: AbortSignal,
  sandbox?: AttachmentContext["sandbox"],
): Promise<Message> {
  const at = words.indexOf("-");
  const { text, file } = at < 0 ? {} : await readStdin(signal);
  const parts = at < 0 ? [words.join(" ")] : [words.slice(0, at).join(" "), text, words.slice(at + 1).join(" ")];
  const where = { ...createLoadContext(), envFile: args.text("env-file"), sandbox };
  const attachments = await readAttachments([...args.all("attach"), ...(file ? [file] : [])], where, signal);
  const files = [args.words[0], ...["attach", "input", "env-file"].flatMap((flag) => args.all(flag))];
  const isRead = at >= 0 || files.some((name) => /\/dev\/(stdin|fd\/0)$/.test(name ?? ""));
  return {
    text: words.length > (file ? 1 : 0) ? parts.filter(Boolean).join("\n\n") : undefined,
    attachments,
    requireNoUnreadData: isRead || stdinKind() !== "data" ? undefined : watchStdin(),
  };
}
