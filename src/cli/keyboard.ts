import readline from "node:readline";
import { onAbort } from "../core/parallel.js";
import { plainText } from "../core/plain-text.js";
import type { Output } from "./console.js";

const CTRL_C = "\x03";
const PASTE_MARKS = { on: "\x1b[?2004h", off: "\x1b[?2004l" };

export interface Prompt {
  prompt: string;
  signal: AbortSignal;
  /** Makes it the chat's own line: with history, pasting, and what was typed ahead. */
  chat?: { continuation: string; completions: string[] };
}

/** `interrupt` is Ctrl-C on an empty line, and `end` is Ctrl-D or an abort. */
export type Typed = { text: string } | "interrupt" | "end";

/** The person's keys: whole lines at a prompt, and Ctrl-C in between. */
export class Keyboard {
  #history: string[] = [];
  #typedAhead = "";
  #watcher?: (chunk: Buffer) => void;

  constructor(private readonly output: Output) {}

  /** Keeps typing from showing among the output while `work` runs. Ctrl-C is sent on as the signal that it would have been. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#watcher = (chunk) => {
      const text = chunk.toString();
      if (text.includes(CTRL_C)) process.emit("SIGINT");
      this.#typedAhead = text.includes(CTRL_C) ? "" : this.#typedAhead + text;
    };
    this.#watch(true);
    try {
      return await work();
    } finally {
      this.#watch(false);
      this.#watcher = undefined;
    }
  }

  /** A pasted text stays one message until Enter is pressed, and so do lines that end in a backslash. */
  read({ prompt, signal, chat }: Prompt): Promise<Typed> {
    this.#watch(false);
    const completer = (line: string): [string[], string] => [
      line.startsWith("/") ? (chat?.completions ?? []).filter((word) => word.startsWith(line)) : [],
      line,
    ];
    const options = {
      prompt,
      terminal: true,
      history: chat ? [...this.#history] : [],
      historySize: 500,
      completer: chat && completer,
    };
    const editor = readline.createInterface({ input: process.stdin, output: this.output.stream, ...options });
    const lines: string[] = [];
    let isPasting = false;
    let typed: Typed = "end";
    const finish = (outcome: Typed): void => {
      typed = outcome;
      editor.close();
    };
    const onKey = (_text: string, key?: readline.Key): void => {
      if (key?.name === "paste-start" || key?.name === "paste-end") isPasting = key.name === "paste-start";
    };

    editor.on("line", (line) => {
      const goesOn = chat && (isPasting || line.endsWith("\\"));
      lines.push(goesOn && !isPasting ? line.slice(0, -1) : line);
      if (!goesOn) return finish({ text: lines.join("\n") });
      editor.setPrompt(chat.continuation);
      editor.prompt();
    });
    editor.on("SIGINT", () => {
      this.output.write("\n");
      finish(chat && (editor.line || lines.length) ? { text: "" } : "interrupt");
    });
    process.stdin.on("keypress", onKey);
    if (chat) this.output.write(PASTE_MARKS.on);
    editor.prompt();
    if (chat) editor.write(this.#takeTypedAhead());

    return new Promise((resolve) => {
      editor.on("close", () => {
        process.stdin.off("keypress", onKey);
        if (chat) this.output.write(PASTE_MARKS.off);
        if (chat && typeof typed === "object" && typed.text.trim()) this.#history.unshift(typed.text.replaceAll("\n", " "));
        if (typed === "end") this.output.write("\n");
        this.#watch(true);
        queueMicrotask(() => stopListening());
        resolve(typed);
      });
      const stopListening = onAbort(signal, () => editor.close());
    });
  }

  /** It is offered for editing, not sent: it was typed blind. */
  #takeTypedAhead(): string {
    const kept: string[] = [];
    for (const key of this.#typedAhead) {
      if (key === "\x7f") kept.pop();
      else kept.push(/[\r\n\t]/.test(key) ? " " : key);
    }
    this.#typedAhead = "";
    return plainText(kept.join("")).trimStart();
  }

  #watch(isOn: boolean): void {
    if (!this.#watcher) return;
    process.stdin.off("data", this.#watcher).setRawMode(isOn);
    if (isOn) process.stdin.on("data", this.#watcher).resume();
    else process.stdin.pause();
  }
}
