// Reads the files that go with a user's message.
import fs from "node:fs";
import path from "node:path";
import ignore from "ignore";
import type { SandboxConfig } from "../../config/agent-config.js";
import { type LoadContext, resolvePath } from "../../config/files.js";
import { isSecretFile } from "../../config/secrets/secret-files.js";
import { type Attachment, type AttachmentSource, measureAttachment } from "../../core/attachments.js";
import { isPdf } from "../../media/detect.js";
import { isDependency, isWellKnownSecret, readWithoutCredentials } from "../../sandbox/files/secret-files.js";
import { listExceptions } from "../../sandbox/spec.js";
import { decodeText } from "../../util/decode.js";
import { errorReason, orUndefined, UserError } from "../../util/errors.js";
import { isInside, relativePath } from "../../util/files.js";
import {
  MAX_ATTACHED_BYTES,
  MAX_ATTACHED_TEXT_BYTES,
  MAX_MEDIA_FILE_BYTES,
  readFileWithin,
  TooLargeError,
} from "../../util/size-limits.js";

export type { AttachmentSource };

/** This error concerns one file, so it ends one row of a batch and not the whole batch. */
export class AttachmentError extends UserError {
  constructor(file: string, reason: string) {
    super(`Cannot attach ${file}: ${reason}.`);
  }
}

/** With the agent's `sandbox`, a `!` pattern of its `hide` lets a well-known secret file be attached. */
export type AttachmentContext = LoadContext & { sandbox?: Pick<SandboxConfig, "root" | "hide"> };

/** Throws an `AttachmentError`. */
export function readAttachedFile(written: string, where: LoadContext): Buffer {
  try {
    const file = resolvePath(written, where.cwd, where.home);
    const stats = fs.statSync(file);
    if (isSecretFile(file, where)) throw new Error("it holds variables that are hidden from agents");
    // A pipe could block for ever.
    if (!stats.isFile()) throw new Error(stats.isDirectory() ? "it is a folder" : "it is not a regular file");
    return readFileWithin(file, MAX_MEDIA_FILE_BYTES);
  } catch (error) {
    throw new AttachmentError(written, errorReason(error));
  }
}

/** Refuses a well-known secret file, and takes the credentials out of an `.npmrc` or a similar file. */
function readWithoutSecrets(written: string, where: AttachmentContext): Buffer {
  const bytes = readAttachedFile(written, where);
  const plain = resolvePath(written, where.cwd, where.home);
  const real = where.files.identify(plain);
  const redacted = readWithoutCredentials(real) ?? readWithoutCredentials(plain);
  if (redacted === undefined && ![plain, real].some(isWellKnownSecret)) return bytes;
  const root = where.files.identify(where.sandbox?.root ?? where.cwd);
  const shown = ignore({ allowRelativePaths: true }).add(listExceptions(where.sandbox?.hide ?? []));
  const name = isInside(real, root) ? relativePath(root, real) : path.basename(real);
  if (shown.ignores(name) || isDependency(real, root) || where.isTracked?.(real)) return bytes;
  if (redacted !== undefined) return Buffer.from(redacted);
  const fix = `add "!${path.basename(real)}" to sandbox.hide in the agent file`;
  throw new AttachmentError(written, `it is a secret file. To allow it, ${fix}`);
}

async function decodeAttachment(name: string, bytes: Buffer, signal?: AbortSignal): Promise<Attachment> {
  if (!bytes.length) throw new Error("it is empty");
  if (bytes.length > MAX_MEDIA_FILE_BYTES) throw new TooLargeError("it", MAX_MEDIA_FILE_BYTES);
  if (isPdf(bytes)) {
    if (bytes.length > MAX_ATTACHED_BYTES) throw new TooLargeError("it", MAX_ATTACHED_BYTES);
    const pdf = await (await import("../../media/pdf.js")).readPdf(bytes, signal);
    return { type: "document", name, mimeType: "application/pdf", ...pdf, data: bytes.toString("base64") };
  }
  const prepared = await (await import("../../media/image.js")).prepareImage(bytes, { signal, verify: true });
  if (prepared) return { name, ...prepared.image };

  // A file with such a name and other content may be the error page of a failed download, or a Git LFS pointer.
  if (/\.(png|jpe?g|gif|webp|pdf)$/i.test(name)) throw new Error(`it is damaged, or not really a ${path.extname(name)} file`);
  const text = orUndefined(() => decodeText(bytes));
  if (text === undefined) throw new Error("it is not a PNG, JPEG, GIF or WebP image, a PDF, or UTF-8 or UTF-16 text");
  if (!text.trim()) throw new Error("it is empty");
  if (bytes.length > MAX_ATTACHED_TEXT_BYTES) throw new TooLargeError("its text", MAX_ATTACHED_TEXT_BYTES);
  return { type: "text", name, text };
}

/** Reads and checks one file, and scales an image that is too large. Rejects with an `AttachmentError`, or on abort. */
export async function readAttachment(
  source: AttachmentSource,
  where: AttachmentContext,
  signal?: AbortSignal,
): Promise<Attachment> {
  const [shownAs, bytes] =
    typeof source === "string" ? [source, readWithoutSecrets(source, where)] : [source.name, Buffer.from(source.bytes)];
  try {
    return await decodeAttachment(path.basename(shownAs), bytes, signal);
  } catch (error) {
    signal?.throwIfAborted();
    throw new AttachmentError(shownAs, errorReason(error));
  }
}

/** Throws if the files are too large for one message. */
export function checkTotalSize(attachments: readonly Attachment[]): void {
  let total = 0;
  for (const attachment of attachments) {
    total += measureAttachment(attachment);
    if (total <= MAX_ATTACHED_BYTES) continue;
    throw new AttachmentError(attachment.name, new TooLargeError("with it, the message", MAX_ATTACHED_BYTES).message);
  }
}

export async function readAttachments(
  sources: readonly AttachmentSource[],
  where: AttachmentContext,
  signal?: AbortSignal,
): Promise<Attachment[]> {
  const attachments: Attachment[] = [];
  for (const source of sources) {
    attachments.push(await readAttachment(source, where, signal));
    checkTotalSize(attachments);
  }
  return attachments;
}
