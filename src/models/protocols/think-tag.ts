// Some servers put reasoning in a <think> block at the start of the text. Where their prompt opens it, only its end comes.
import type { AssistantMessage } from "../../core/messages.js";
import type { Delta } from "../../core/model.js";

const OPEN = "<think>";
const CLOSE = "</think>";

type Content = AssistantMessage["content"];

const LEADING_BLOCK = /^(\s*<think>)([\s\S]*?)(<\/think>\s*|$)/;
const UNOPENED_BLOCK = /^()([\s\S]*?)(<\/think>\s*)/;

/** An answer may only mention the tag. odd assumes that if it opens or quotes the tag, or if reasoning came separately. */
function matchUnopenedBlock(text: string, content: Content): RegExpExecArray | null {
  const match = UNOPENED_BLOCK.exec(text);
  const [, , thought = ""] = match ?? [];
  const isQuoted = thought.split("`").length % 2 === 0 || /(^|[\s(=])["']$/.test(thought);
  return isQuoted || thought.includes(OPEN) || content.some((block) => block.type === "thinking") ? null : match;
}

export function splitThinkTag(content: Content): Content {
  const first = content.find((block) => block.type === "text");
  const whole = first?.text ?? "";
  const [, before, thought, after] = LEADING_BLOCK.exec(whole) ?? matchUnopenedBlock(whole, content) ?? [];
  if (!first || thought === undefined) return content;
  const text = first.text.slice(`${before}${thought}${after}`.length);
  const parts: Content = [{ type: "thinking", text: thought, native: { before, after } }, ...(text ? [{ ...first, text }] : [])];
  return content.flatMap((block) => (block === first ? parts : [block]));
}

/** Puts the block back as it came, for the server that wrote it. */
export function joinThinkTag(content: Content): Content {
  const at = content.findIndex((block) => block.type === "thinking" && block.native?.before !== undefined);
  const [thought, next] = [content[at], content[at + 1]];
  if (thought?.type !== "thinking") return content;
  const tag = `${thought.native?.before}${thought.text}${thought.native?.after}`;
  if (next?.type === "text") return content.toSpliced(at, 2, { ...next, text: tag + next.text });
  return content.toSpliced(at, 1, { type: "text", text: tag });
}

/** Splits reasoning from text in deltas, where a tag may span several. A block without an opening tag is noticed too late. */
export function filterThinkTag(onDelta: (delta: Delta) => void): { push(delta: Delta): void; flush(): void } {
  let stage: "start" | "inside" | "after" | "text" = "start";
  let held = "";
  /** The white space at the start. It is kept apart from `held`, which is searched again at each delta. */
  let blank = "";
  const release = (type: Delta["type"], length: number, skip = 0): void => {
    const text = blank + held.slice(0, Math.max(length, 0));
    if (text) onDelta({ type, text });
    blank = "";
    held = held.slice(Math.max(length, 0) + skip);
  };
  return {
    push(delta) {
      if (delta.type === "thinking" || stage === "text") return onDelta(delta);
      held += delta.text;
      if (stage === "start") {
        const rest = held.trimStart();
        blank += held.slice(0, held.length - rest.length);
        held = rest;
      }
      if (stage === "start" && held.startsWith(OPEN)) {
        held = held.slice(OPEN.length);
        blank = "";
        stage = "inside";
      }
      if (stage === "inside") {
        const end = held.indexOf(CLOSE);
        if (end < 0) return release("thinking", held.length - CLOSE.length);
        release("thinking", end, CLOSE.length);
        stage = "after";
      }
      if (stage === "after") held = held.trimStart();
      if (stage === "start" ? OPEN.startsWith(held) : !held) return;
      stage = "text";
      release("text", held.length);
    },
    flush: () => release(stage === "inside" ? "thinking" : "text", held.length),
  };
}
