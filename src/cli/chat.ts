import { onAbort } from "../core/parallel.js";
import { oneLine, plainText } from "../core/plain-text.js";
import { suggest } from "../core/words.js";
import { modelOf } from "../loop/agent.js";
import type { Session } from "../run/session.js";
import { todoLines } from "../views/calls.js";
import { outcomeErrorLines, usageLine } from "../views/ending.js";
import { formatTokens } from "../views/format.js";
import { EXIT, stdout } from "./console.js";
import type { Interrupts } from "./interrupts.js";
import type { Keyboard } from "./keyboard.js";
import type { Stage } from "./stage.js";

const HELP = {
  "/help": "this list",
  "/cost": "tokens, cost and how full the context is",
  "/todo": "the agent's plan",
  "/compact": "make room in the context now",
  "/exit": "leave; so does Ctrl-D",
};
const KEYS = "Ctrl-C stops a turn. End a line with \\ to go on in the next. A pasted text waits for Enter.";

/** A conversation at the terminal: one session, message after message. */
class Chat {
  readonly #paint = stdout.paint;

  constructor(
    private readonly session: Session,
    private readonly stage: Stage,
    private readonly keyboard: Keyboard,
    private readonly interrupts: Interrupts,
  ) {}

  async run(): Promise<void> {
    const paint = this.#paint;
    const { session } = this;
    this.#greet();
    if (session.state.outcome?.status === "done") stdout.lines(["", plainText(session.state.text)]);
    else if (session.isRecorded) await this.#send(undefined);

    const chat = { continuation: paint.dim("… "), completions: Object.keys(HELP) };
    for (let wasWarned = false; !this.interrupts.signal.aborted; ) {
      stdout.write("\n");
      const typed = await this.keyboard.read({ prompt: paint.cyan(paint.bold("› ")), signal: this.interrupts.signal, chat });
      if (typed === "end" || (typed === "interrupt" && wasWarned)) return;
      wasWarned = typed === "interrupt";
      const text = typed === "interrupt" ? "" : typed.text.trim();
      if (wasWarned) stdout.lines([paint.dim("Press Ctrl-C again, or Ctrl-D, to leave.")]);
      if (text === "/exit" || text === "/quit") return;
      if (/^\/[a-z]+$/.test(text)) await this.#command(text);
      else if (text) await this.#send(text);
    }
  }

  #greet(): void {
    const paint = this.#paint;
    const { agent, root, isRecorded } = this.session;
    const title = `${paint.bold(oneLine(agent.name))} ${paint.dim("·")} ${oneLine(agent.models[0].label)} ${paint.dim(`· ${oneLine(root)}`)}`;
    stdout.lines([
      title,
      paint.dim(`${isRecorded ? `Run ${this.session.id} goes on.` : "Say what to do."} /help lists the commands.`),
    ]);
    // Said now, while the person can still decide not to begin.
    for (const message of agent.warnings) stdout.lines(plainText(`warning: ${message}`).split("\n").map(paint.yellow));
    this.stage.view.alreadySaid(agent.warnings);
  }

  async #command(name: string): Promise<void> {
    const paint = this.#paint;
    const { todo } = this.session.state;
    if (name === "/help")
      stdout.lines([...Object.entries(HELP).map(([word, help]) => `${word.padEnd(9)} ${paint.dim(help)}`), paint.dim(KEYS)]);
    else if (name === "/cost") stdout.lines([this.#status()]);
    else if (name === "/todo") stdout.lines(todo.length ? todoLines(todo, paint) : [paint.dim("There is no plan.")]);
    else if (name !== "/compact")
      stdout.lines([paint.yellow(`There is no command ${name}: ${suggest(name, Object.keys(HELP))}`)]);
    else
      stdout.lines([
        paint.dim(
          (await this.#turn((signal) => this.session.compact(signal))) ? this.#status() : "There is nothing to compact yet.",
        ),
      ]);
  }

  async #send(text: string | undefined): Promise<void> {
    const paint = this.#paint;
    const outcome = await this.#turn((signal) => this.session.send(text, signal));
    const { output } = this.session.result;
    if (output !== null) stdout.json(output, 2);
    const ending = outcome.status === "interrupted" ? [paint.yellow("Stopped.")] : outcomeErrorLines(outcome, paint);
    stdout.lines(["", ...ending, paint.dim(this.#status())]);
  }

  /** Ctrl-C stops this, not the chat. */
  async #turn<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const turn = new AbortController();
    const stopListening = onAbort(this.interrupts.signal, () => turn.abort());
    this.interrupts.onInterrupt = () => turn.abort();
    try {
      return await this.keyboard.during(() => work(turn.signal));
    } finally {
      this.interrupts.onInterrupt = undefined;
      stopListening();
      this.stage.view.settle();
    }
  }

  #status(): string {
    const { agent, state, result } = this.session;
    const { contextWindow } = modelOf(agent, state).facts;
    return `${usageLine(result)} · context ${Math.round((100 * state.history.tokens) / contextWindow)}% of ${formatTokens(contextWindow)}`;
  }
}

export async function chat(session: Session, stage: Stage, interrupts: Interrupts): Promise<number> {
  try {
    await new Chat(session, stage, stage.keyboard as Keyboard, interrupts).run();
  } finally {
    await session.close();
  }
  if (session.isRecorded) stdout.lines([stdout.paint.dim(`To go on later: odd resume ${session.id}`)]);
  return interrupts.exitCode ?? EXIT.done;
}
