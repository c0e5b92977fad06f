import { currentModel } from "../../loop/agent.js";
import type { Session } from "../../runtime/session.js";
import { onAbort } from "../../util/async.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { suggest } from "../../util/words.js";
import { formatTodos } from "../../views/calls.js";
import { formatTokens } from "../../views/format.js";
import { formatOutcomeError, formatUsageLine } from "../../views/terminal/outcome.js";
import { replyLines } from "../../views/terminal/reply.js";
import { formatRequest } from "../../views/terminal/view.js";
import { EXIT, stdout } from "../console.js";
import type { Interrupts } from "../interrupts.js";
import type { RunOutput } from "../run-output.js";
import { showDiff, undoChanges } from "./file-commands.js";
import type { Keyboard } from "./keyboard.js";

const COMMANDS = {
  "/help": "this list",
  "/cost": "tokens, cost and how full the context is",
  "/todo": "the agent's plan",
  "/compact": "shorten the history now",
  "/diff": "what the agent has changed in the files",
  "/undo": "take back the file changes of the latest message",
  "/exit": "leave; so does Ctrl-D",
};
const KEYS = {
  "Ctrl-C": "stop the turn, or drop what you have typed",
  "Up, Down": "earlier messages",
  "\\ Enter": "continue on the next line; a pasted text waits for Enter too",
};

/** A conversation at the terminal: one session, message after message. */
class Chat {
  readonly #paint = stdout.paint;

  constructor(
    private readonly session: Session,
    private readonly runOutput: RunOutput,
    private readonly keyboard: Keyboard,
    private readonly interrupts: Interrupts,
  ) {}

  async run(): Promise<void> {
    const paint = this.#paint;
    this.#greet();
    if (this.session.isRecorded) await this.#catchUp();

    const chat = { continuation: paint.dim("… "), completions: Object.keys(COMMANDS) };
    for (let wasWarned = false; !this.interrupts.signal.aborted; ) {
      stdout.write("\n");
      const typed = await this.keyboard.read({ prompt: paint.cyan(paint.bold("› ")), signal: this.interrupts.signal, chat });
      if (typed === "end" || (typed === "interrupt" && wasWarned)) return;
      wasWarned = typed === "interrupt";
      const text = typed === "interrupt" ? "" : typed.text.trimEnd();
      const command = /^ *(\/[a-z]+|\/undo --force)$/i.exec(text)?.[1]?.toLowerCase();
      if (wasWarned) this.#say(paint.dim("Press Ctrl-C again, or Ctrl-D, to leave."));
      if (command === "/exit" || command === "/quit") return;
      if (command) this.#say(...(await this.#command(command)));
      else if (text) await this.#send(text);
    }
  }

  #greet(): void {
    const paint = this.#paint;
    const { agent, root, isRecorded, id } = this.session;
    const facts = [...("models" in agent ? [agent.models[0].label] : []), root].map(oneLine).join(" · ");
    this.#say(
      `${paint.bold(oneLine(agent.name))} ${paint.dim(`· ${facts}`)}`,
      paint.dim(`${isRecorded ? `Continuing run ${id}.` : "Say what to do."} /help lists the commands.`),
    );
    // Said now, while the person can still decide not to begin.
    for (const message of agent.warnings) this.#say(...plainText(`warning: ${message}`).split("\n").map(paint.yellow));
    this.runOutput.view.skipWarnings(agent.warnings);
  }

  /** Shows the history of a resumed run, and finishes its last turn. */
  async #catchUp(): Promise<void> {
    const { request, outcome, text } = this.session.state;
    if (request) this.runOutput.surface.print(formatRequest(request.text, this.#paint));
    if (outcome?.status === "done") this.runOutput.surface.print(replyLines(text, this.#paint));
    else await this.#send(undefined);
  }

  async #command(name: string): Promise<string[]> {
    const paint = this.#paint;
    const { todo } = this.session.state;
    switch (name) {
      case "/help":
        return Object.entries({ ...COMMANDS, ...KEYS }).map(([word, help]) => `${word.padEnd(9)} ${paint.dim(help)}`);
      case "/cost":
        return [this.#status()];
      case "/todo":
        return todo.length ? formatTodos(todo, paint) : [paint.dim("The to-do list is empty.")];
      case "/diff":
        return showDiff(this.session, paint);
      case "/undo":
      case "/undo --force":
        return undoChanges(this.session, name !== "/undo", paint);
      case "/compact":
        return this.#turn(async (signal) => {
          const wasCompacted = await this.session.compact({ signal });
          if (signal.aborted) return [paint.yellow("Stopped.")];
          return [paint.dim(wasCompacted ? this.#status() : "There is nothing to compact yet.")];
        });
      default:
        return [paint.yellow(`There is no command ${name}: ${suggest(name, Object.keys(COMMANDS))}`)];
    }
  }

  async #send(text: string | undefined): Promise<void> {
    const paint = this.#paint;
    const outcome = await this.#turn((signal) => this.session.send(text, { signal }));
    const { output } = outcome;
    if (output !== null) stdout.json(output, 2);
    const ending = outcome.status === "interrupted" ? [paint.yellow("Stopped.")] : formatOutcomeError(outcome, paint);
    this.#say("", ...ending, paint.dim(this.#status()));
  }

  /** Ctrl-C stops this, not the chat. */
  async #turn<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const turn = new AbortController();
    const stopListening = onAbort(this.interrupts.signal, () => turn.abort());
    this.interrupts.onInterrupt = () => turn.abort();
    try {
      return await work(turn.signal);
    } finally {
      this.interrupts.onInterrupt = undefined;
      stopListening();
      this.runOutput.view.flush();
    }
  }

  #say(...lines: string[]): void {
    this.runOutput.surface.print(lines);
  }

  #status(): string {
    const { agent, state, result } = this.session;
    if (!("models" in agent)) return formatUsageLine(result);
    const { contextWindow } = currentModel(agent, state).facts;
    return `${formatUsageLine(result)} · context ${Math.round((100 * state.history.tokens) / contextWindow)}% of ${formatTokens(contextWindow)}`;
  }
}

export async function chat(session: Session, runOutput: RunOutput, interrupts: Interrupts): Promise<number> {
  const keyboard = runOutput.keyboard as Keyboard;
  try {
    await keyboard.hold(() => new Chat(session, runOutput, keyboard, interrupts).run());
  } finally {
    await session.close();
  }
  if (session.isRecorded) stdout.lines([stdout.paint.dim(`To continue later: odd resume ${session.id}`)]);
  return interrupts.exitCode ?? EXIT.done;
}
