import { type Attachment, measureAttachment } from "../core/attachments.js";
import { oneLine } from "../util/plain-text.js";
import { count } from "../util/words.js";

function describeType(attachment: Attachment): string {
  if (attachment.type === "image") return `image, ${attachment.width}×${attachment.height}`;
  return attachment.type === "document" ? `PDF, ${count(attachment.pages, "page")}` : "text";
}

/** Returns a text such as `invoice.pdf (PDF, 2 pages, 31 kB)`. */
export function describeAttachment(attachment: Attachment): string {
  if (attachment.skill) return oneLine(`${attachment.skill} (skill)`);
  const bytes = measureAttachment(attachment);
  const size = bytes < 999_500 ? `${Math.max(1, Math.round(bytes / 1000))} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
  return oneLine(`${attachment.name} (${describeType(attachment)}, ${size})`);
}
