import readline from "node:readline";
import { PassThrough } from "node:stream";
import { onAbort } from "../../util/async.js";
import type { Output } from "../console.js";
import { ESCAPE, type Input, KeyReader, NEWLINE_MARK } from "./keys.js";
import { TypedAhead } from "./typed-ahead.js";

const CTRL_C = "\x03";
const CTRL_Z = "\x1a";
const PASTE_MARKS = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
const HISTORY_SIZE = 500;
/** The event loop needs one turn to start reading, one to read the keys that wait, and one to route them. */
const TURNS_TO_DRAIN = 3;
/** The characters of one key's escape sequence arrive within this time. */
const ESCAPE_TIMEOUT_MS = 50;

/** What the keys do during a turn. */
interface TurnKeys {
  /** Resolves to whether the line was used. One that was not waits for the next prompt. */
  onLine(text: string): Promise<boolean>;
  onEscape(): void;
}

interface Prompt {
  prompt: string;
  signal: AbortSignal;
  /** The chat's own prompt sets this. It has a history, takes several lines, and gets what was typed ahead. */
  chat?: { continuation: string; complete: readline.Completer };
}

/** `interrupt` is Ctrl-C on an empty line, and `end` is Ctrl-D or an abort. */
type Typed = { text: string } | "interrupt" | "end";

/** Reads the person's keys: whole lines at a prompt, and lines, Esc and Ctrl-C during a turn. */
export class Keyboard {
  readonly #keys = new KeyReader();
  #history: string[] = [];
  readonly typedAhead = new TypedAhead();
  #turn?: TurnKeys;
  #escapeTimer?: NodeJS.Timeout;
  /** This settles once the lines that were typed during a turn have been used or queued. */
  #handlingLines: Promise<void> = Promise.resolve();
  #isHeld = false;
  /** The prompt that is open, if one is. */
  #editing?: { editor: readline.Interface; take(input: Input): void };

  constructor(readonly output: Output) {}

  /** Takes over the terminal while `work` runs, so that typing does not show among the output. */
  async hold<T>(work: () => Promise<T>): Promise<T> {
    const release = (): void => this.#setHeld(false);
    process.once("exit", release);
    process.stdin.setEncoding("utf8").on("data", this.#onData).on("end", this.#onEnd).on("error", this.#onEnd).resume();
    this.#setHeld(true);
    try {
      return await work();
    } finally {
      release();
      process.stdin.off("data", this.#onData).off("end", this.#onEnd).off("error", this.#onEnd).pause();
      process.off("exit", release);
    }
  }

  /** Pauses the live area for a question. Keys that waited in the terminal, as no one was reading, are dropped first. */
  holdForQuestion<T>(ask: () => Promise<T>): Promise<T> {
    const drainAndAsk = async (): Promise<T> => {
      for (let turn = 0; turn < TURNS_TO_DRAIN; turn++) await new Promise((resolve) => setImmediate(resolve));
      this.typedAhead.clear();
      return ask();
    };
    return this.output.surface.whilePaused(() => (this.#isHeld ? ask() : this.hold(drainAndAsk)));
  }

  /** Gives lines and Esc to `turn` while `work` runs. */
  async duringTurn<T>(turn: TurnKeys, work: () => Promise<T>): Promise<T> {
    this.#turn = turn;
    try {
      return await work();
    } finally {
      this.#turn = undefined;
      await this.#handlingLines;
    }
  }

  /** Opens a prompt while the terminal is held. A paste, and lines that end in a backslash, stay one message until Enter. */
  read(prompt: Prompt): Promise<Typed> {
    return new Promise((resolve) => this.#edit(prompt, resolve));
  }

  #edit({ prompt, signal, chat }: Prompt, resolve: (typed: Typed) => void): void {
    if (signal.aborted) return void resolve("end");
    const keys = new PassThrough();
    const completer = chat?.complete ?? ((line: string) => [[], line]);
    const history = chat ? [...this.#history] : [];
    const options = { prompt, history, historySize: HISTORY_SIZE, completer, terminal: true };
    const editor = readline.createInterface({ input: keys, output: this.output.stream, ...options });
    // The terminal has wrapped the line anew, but readline would redraw it from the row that it counted before.
    const recountRows = (): void => void Object.assign(editor, { prevRows: editor.getCursorPos().rows });
    this.output.stream.prependListener("resize", recountRows);
    const lines: string[] = [];
    let isPasting = false;
    let typed: Typed = "end";
    const finish = (outcome: Typed): void => {
      typed = outcome;
      editor.close();
    };

    editor.on("line", (line) => {
      const goesOn = chat && (isPasting || line.endsWith("\\"));
      const whole = goesOn && !isPasting ? line.slice(0, -1) : line;
      lines.push(isPasting ? whole : whole.replaceAll(NEWLINE_MARK, "\n"));
      if (!goesOn) return finish({ text: lines.join("\n") });
      editor.setPrompt(chat.continuation);
      editor.prompt();
    });
    editor.on("SIGINT", () => {
      editor.write("", { ctrl: true, name: "e" });
      this.output.write("\n");
      finish(chat && (editor.line || lines.length) ? { text: "" } : "interrupt");
    });
    editor.on("close", () => {
      this.#editing = undefined;
      stopListening();
      this.output.stream.off("resize", recountRows);
      if (chat && typeof typed === "object") this.remember(typed.text.trimEnd());
      if (typed === "end") this.output.write("\n");
      resolve(typed);
    });
    const stopListening = onAbort(signal, () => editor.close());

    const take = ({ text, isPasted }: Input): void => {
      isPasting = isPasted;
      // A question takes one line, and only a key may end it.
      if (isPasted) editor.write(chat ? text : text.replaceAll("\n", " "));
      // Keys are sent one at a time, since readline does not redraw the rest of the line for keys that come together.
      else for (const key of text) keys.emit("data", key);
      isPasting = false;
    };
    this.#editing = { editor, take };
    editor.prompt();
    // Only the chat's own prompt gets what was typed ahead, so that an earlier key cannot answer a question.
    for (const input of chat ? this.typedAhead.takeNext() : []) this.#editing?.take(input);
    this.output.surface.typed = this.typedAhead.preview;
  }

  /** Adds a line to those that Up brings back. */
  remember(text: string): void {
    const entry = text.replaceAll("\n", NEWLINE_MARK);
    if (entry) this.#history = [entry, ...this.#history.filter((earlier) => earlier !== entry)].slice(0, HISTORY_SIZE);
  }

  /** Routes each input in a tick of its own, so that a prompt which one key opens is there for the next key. */
  readonly #onData = (chunk: string): void => {
    for (const input of this.#keys.read(chunk)) setImmediate(() => this.#isHeld && this.#route(input));
    clearTimeout(this.#escapeTimer);
    // Input that came while odd was busy is read before an immediate runs, but not before a timer does.
    const check = (): unknown => setImmediate(() => this.#turn && this.#keys.takeEscape() && this.#turn.onEscape());
    this.#escapeTimer = setTimeout(check, ESCAPE_TIMEOUT_MS).unref();
  };

  /** The terminal sends no signals while it is held, so they are made here. */
  #route(input: Input): void {
    if (input.text === CTRL_Z) this.#suspend();
    else if (this.#turn && input.text === ESCAPE) this.#turn.onEscape();
    else if (this.#editing) this.#editing.take(input);
    else if (input.text === CTRL_C) {
      this.typedAhead.clear();
      process.emit("SIGINT");
    } else this.#typeAhead(input);
    if (!this.#editing) this.output.surface.typed = this.typedAhead.preview;
  }

  #typeAhead(input: Input): void {
    const line = this.typedAhead.add(input);
    const turn = this.#turn;
    if (line === undefined) return;
    if (!turn) return void this.typedAhead.queue(line);
    this.remember(line);
    this.#handlingLines = this.#handlingLines.then(async () => {
      if (!(await turn.onLine(line).catch(() => false))) this.typedAhead.queue(line);
      this.output.surface.typed = this.typedAhead.preview;
    });
  }

  readonly #onEnd = (): void => this.#editing?.editor.close();

  /** The whole job stops, as with the terminal's own Ctrl-Z. `kill` returns when the job continues. */
  #suspend(): void {
    if (process.platform === "win32") return;
    const stop = (): void => {
      this.#setHeld(false);
      process.kill(0, "SIGTSTP");
      this.#setHeld(true);
      this.#editing?.editor.prompt(true);
    };
    if (this.#editing) stop();
    else void this.output.surface.whilePaused(async () => stop());
  }

  #setHeld(isHeld: boolean): void {
    this.#isHeld = isHeld;
    process.stdin.setRawMode(isHeld);
    if (process.env.TERM !== "dumb") this.output.write(isHeld ? PASTE_MARKS.on : PASTE_MARKS.off);
  }
}
