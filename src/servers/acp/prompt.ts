// Reads the content of an editor's prompt.
import path from "node:path";
import { fileURLToPath } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { LoadContext } from "../../config/files.js";
import { AttachmentError, type AttachmentSource, readAttachments } from "../../runtime/attachments/attachments.js";
import { readWithRights, requireNotHidden } from "../../runtime/attachments/restricted-files.js";
import type { Session } from "../../runtime/session.js";
import { orUndefined, UserError } from "../../util/errors.js";

/** A block of a prompt. `text` names a file where it stood in the sentence, so that the model knows which one is meant. */
interface Part {
  text: string;
  /** The name of the attachment, if the block makes one. Without `bytes`, it is a link that odd must read. */
  name?: string;
  file?: string;
  bytes?: Buffer;
}

/** Editors write a selection as `#L41:43`, `#L41-L43` or `#L41`. */
const LINES = /#L\d+([:-]L?\d+)?$/;

function locate(uri: string): Part {
  const file = path.isAbsolute(uri) ? uri.replace(LINES, "") : orUndefined(() => fileURLToPath(uri));
  return { text: file ? file + (LINES.exec(uri)?.[0] ?? "") : uri, name: file ?? uri, file };
}

function readBlock(block: ContentBlock, where: LoadContext): Part {
  if (block.type === "text") return { text: block.text };
  if (block.type === "audio") throw new AttachmentError("audio", "odd takes text, images and PDFs");
  if (block.type === "image") return { ...locate(block.uri || "image"), text: "", bytes: Buffer.from(block.data, "base64") };
  if (block.type === "resource") {
    const { resource } = block;
    return {
      ...locate(resource.uri),
      bytes: "text" in resource ? Buffer.from(resource.text) : Buffer.from(resource.blob, "base64"),
    };
  }
  const link = locate(block.uri);
  // The agent has tools for a folder or a URL, if its file allows them.
  return link.file && !where.files.stat(link.file)?.isFolder ? link : { text: link.text };
}

/** Rejects with a `UserError` if a file cannot go with the message. */
export async function readPrompt(blocks: ContentBlock[], { agent }: Session, where: LoadContext, signal: AbortSignal) {
  const sources: AttachmentSource[] = [];
  let message = "";
  for (const { text, name, file, bytes } of blocks.map((block) => readBlock(block, where))) {
    message += /\S/.test(message.slice(-1)) && /^\S/.test(text) ? ` ${text}` : text;
    if (bytes && !("rights" in agent)) throw new UserError("A workflow takes no attachments.", "Name the file in the message.");
    if (name === undefined || !("rights" in agent)) continue;
    // An editor may send the file that happens to be open.
    if (file && bytes) await requireNotHidden(file, agent.rights, where);
    const content = bytes ?? (await readWithRights(name, agent.rights, where));
    if (content.length || !file) sources.push({ name, bytes: content });
  }
  return { text: message, attachments: await readAttachments(sources, where, signal) };
}
