// An image or a PDF that a provider refuses would have every later request refused too, so it is scaled down or left out.
// A file that the current request is about is never left out: an answer without it would be wrong.
import { wrapFileText } from "../../core/attachments.js";
import { getText, type ImageBlock, listMedia, type Media, type Message, type TextBlock } from "../../core/messages.js";
import { isObject, type JsonObject, parseJson } from "../../util/json.js";

const ABOUT_IMAGES = /image|\bvision|multi-?modal/i;
/** The last two patterns are what Ollama and llama.cpp say about any kind of content that they do not know. */
const ABOUT_DOCUMENTS = /\b(pdfs?|documents?|files?|input_file|file_data)\b|invalid message format|unsupported content/i;
const ABOUT_DAMAGE = /(not|unable to|failed to) (process|decode|load)|invalid.image|not a valid|corrupt|damaged/i;
const ABOUT_SIZE =
  /image.{0,80}(dimensions?|resolution|patches).{0,40}(exceed|too.large)|image.{0,30}too.large|resize the image/i;
/** Every provider takes this side, also in a request with many images. */
const SAFE_SIDE = 2000;
/** The name or a property of a tool that is refused may well be "image" or "file". */
const ABOUT_TOOLS = /\btools[[.]\d|function_?declarations|schema (for function|conversion)/i;
/** A place in a request, such as `messages.2.content.0` or `input[3].content[1]`. */
const PLACE = /\b(messages|input)[.[]\d+\]?(\.\w+|\[\d+\])*/;
/** If media are less than this share of a request's bytes, it is the text that makes the request too large. */
const MIN_SHARE = 0.1;
const IMAGE_HINT = "The provider refused this image: it is damaged, the request had too many, or you cannot see images.";
const FIXES = {
  image: "Use a model that takes such files, or attach fewer or smaller ones.",
  document: "Use a model that takes PDFs. If its text is enough, attach the output of pdftotext, or let the agent read the PDF.",
};

/** `body` is the request that was refused. */
type Refusal = { status: number | undefined; error: string; body: JsonObject };

function nameMedia(media: Media): string {
  if (media.type === "document") return `the PDF ${media.name}`;
  return "name" in media ? `the image ${media.name}` : "an image from a tool";
}

export function describeRefusedInput(media: Media, cause: string): string {
  return `The provider refused ${nameMedia(media)}, which the task needs. ${FIXES[media.type]}\n${cause}`;
}

/** Returns the part of the request that the error names, as JSON. */
function findNamedPart(error: string, body: JsonObject): string {
  let part = body;
  for (const key of PLACE.exec(error)?.[0].match(/\w+/g) ?? []) {
    if (!part[key] || typeof part[key] !== "object") break;
    part = part[key] as JsonObject;
  }
  return part === body ? "" : JSON.stringify(part);
}

function describeDropped(media: Media): TextBlock {
  if (media.type === "image") return { type: "text", text: `[${IMAGE_HINT}]\n` };
  const note = `[The provider refused this PDF${media.text ? ", so here is its text" : ", and it has no text"}.]\n`;
  return { type: "text", text: note + (media.text && wrapFileText(media.name, media.text)) };
}

export class RefusedMedia {
  readonly #refused = new WeakSet<Media>();
  readonly #scaled = new WeakMap<Media, ImageBlock>();

  /** If the error is about the size of images, scales down each that is too large. Returns whether there was one. */
  async scaleDown(error: string, messages: readonly Message[], signal?: AbortSignal): Promise<boolean> {
    if (!ABOUT_SIZE.test(error)) return false;
    const maxSide = Math.min(SAFE_SIDE, Number(/\b(\d{3,5}) pixels/.exec(error)?.[1] ?? SAFE_SIDE));
    const { prepareImage } = await import("../../media/image.js");
    let hasScaled = false;
    for (const media of messages.flatMap(listMedia).filter(({ type }) => type === "image")) {
      // An image that cannot be decoded stays as it is, and is left out if the provider refuses it again.
      const prepared = await prepareImage(Buffer.from(this.#asSent(media).data, "base64"), { signal, maxSide }).catch(() => {});
      if (prepared?.isScaled) this.#scaled.set(media, prepared.image);
      hasScaled ||= prepared?.isScaled === true;
    }
    return hasScaled;
  }

  /** Finds the image or PDF that the error names, or else the oldest. One that is not `required` is blamed first. */
  findRefused(refusal: Refusal, messages: readonly Message[], required: readonly Media[]): Media | undefined {
    const sent = messages.flatMap(listMedia).filter((media) => !this.#refused.has(media));
    // The provider has taken all that precedes its latest reply, so none of that is damaged.
    const untried = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1).flatMap(listMedia);
    const cause = this.#findCause(refusal, sent, untried);
    if (!cause || !required.includes(cause)) return cause;
    const optional = sent.filter((media) => !required.includes(media));
    return this.#findCause(refusal, optional, untried) ?? cause;
  }

  /** Leaves the file out of all later requests, and returns a warning. */
  drop(media: Media): string {
    this.#refused.add(media);
    const isReplaced = media.type === "document" && media.text;
    return `The provider refused ${nameMedia(media)}, so ${isReplaced ? "the model gets only its text" : "it is left out"}.`;
  }

  /** Returns the message without the media that were refused, and with the images that were scaled down. */
  filter(message: Message): Message {
    const kept = listMedia(message).filter((media) => !this.#refused.has(media));
    const isWhole = kept.length === listMedia(message).length;
    if (message.role === "toolResult") {
      const images = kept.map((image) => this.#asSent(image) as ImageBlock);
      if (isWhole) return { ...message, images };
      const result = parseJson(message.content);
      const content = JSON.stringify({ ...(isObject(result) ? result : { result: message.content }), hint: IMAGE_HINT });
      return { ...message, content, images };
    }
    if (message.role !== "user" || typeof message.content === "string") return message;
    const content = message.content.map((block) => {
      if (block.type === "text") return block;
      return this.#refused.has(block) ? describeDropped(block) : this.#asSent(block);
    });
    // A server without images may take no list of parts either.
    return { role: "user", content: isWhole || kept.length ? content : getText({ role: "user", content }) };
  }

  #asSent = (media: Media): Media => this.#scaled.get(media) ?? media;

  #findCause({ status, error, body }: Refusal, sent: Media[], untried: Media[]): Media | undefined {
    if (status === 413) {
      const bytes = sent.reduce((total, { data }) => total + data.length, 0);
      return !/\btokens\b/i.test(error) && bytes > JSON.stringify(body).length * MIN_SHARE ? sent[0] : undefined;
    }
    if (ABOUT_TOOLS.test(error)) return undefined;
    const isSuspect = ({ type }: Media): boolean => (type === "image" ? ABOUT_IMAGES : ABOUT_DOCUMENTS).test(error);
    const part = findNamedPart(error, body);
    const named = sent.filter((media) => isSuspect(media) && part.includes(`${this.#asSent(media).data}"`));
    const suspects = named.length ? named : sent.filter(isSuspect);
    const damaged = ABOUT_DAMAGE.test(error) ? suspects.find((media) => untried.includes(media)) : undefined;
    // An error about an unknown kind of part may list the kinds that are known, images among them.
    return damaged ?? suspects.find(({ type }) => type === "document") ?? suspects[0];
  }
}
