import { capResult, keepEnds } from "../util/truncate.js";
import type { Cut } from "./events.js";
import { getText, type Message, promptTokens, type Usage } from "./messages.js";
import { estimateMessage, isFarBelow } from "./tokens.js";

/** The messages that a model is sent, with a running count of their tokens. */
export class History {
  messages: Message[] = [];
  /** The estimate for each message. */
  sizes: number[] = [];
  /** The estimate for the system prompt and the tools. */
  fixed = 0;
  #ofMessages = 0;
  #correction = 0;

  get estimate(): number {
    return this.fixed + this.#ofMessages;
  }

  /** The best guess at the size of the next request. */
  get tokens(): number {
    return this.estimate + this.#correction;
  }

  push(message: Message): void {
    const size = estimateMessage(message);
    this.messages.push(message);
    this.sizes.push(size);
    this.#ofMessages += size;
  }

  /** Corrects the estimate with the provider's token count. */
  calibrate(usage: Usage): void {
    const reported = promptTokens(usage);
    this.#correction = isFarBelow(reported, this.estimate) ? 0 : reported - this.estimate;
  }

  truncate(length: number): void {
    this.messages = this.messages.slice(0, length);
    for (const size of this.sizes.splice(length)) this.#ofMessages -= size;
  }

  detach(): void {
    this.messages = this.messages.map(markDetached);
  }

  cut({ keepFrom, clipTo }: Cut, preface: Message): void {
    const kept = this.messages.slice(keepFrom);
    this.truncate(0);
    // The provider's count was for the old history; keeping it would trigger compaction forever.
    this.#correction = 0;
    this.push(preface);
    for (const message of kept) this.push(markDetached(clipTo === undefined ? message : clipMessage(message, clipTo)));
  }
}

function markDetached(message: Message): Message {
  return message.role === "assistant" ? { ...message, detached: true } : message;
}

/** Truncates a tool result or a user message. The model's own messages are never truncated. */
export function clipMessage(message: Message, bytes: number): Message {
  if (message.role === "assistant") return message;
  if (message.role === "user") return { ...message, content: keepEnds(getText(message), bytes) };
  const { images: _dropped, ...rest } = message;
  return { ...rest, content: JSON.stringify(capResult(JSON.parse(message.content), bytes)) };
}
