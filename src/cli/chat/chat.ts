import type { Attachment } from "../../core/attachments.js";
import type { Skill } from "../../core/skill.js";
import { checkTotalSize } from "../../runtime/attachments/attachments.js";
import { readMentions } from "../../runtime/attachments/mentions.js";
import type { Session } from "../../runtime/session.js";
import { attachSkill } from "../../tools/skill.js";
import { onAbort } from "../../util/async.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { nearest } from "../../util/words.js";
import { describeAttachment } from "../../views/attachments.js";
import { formatErrorLines, formatOutcomeError } from "../../views/terminal/outcome.js";
import { replyLines } from "../../views/terminal/reply.js";
import { formatRequest } from "../../views/terminal/view.js";
import { EXIT, stdout } from "../console.js";
import type { Interrupts } from "../interrupts.js";
import type { RunOutput } from "../run-output.js";
import { complete, formatStatus, isAllowedInTurn, listNames, parseLine, runSlashCommand } from "./commands.js";
import type { Keyboard } from "./keyboard.js";

const NOT_SENT = "Nothing was sent. Up brings the line back.";

/** A conversation at the terminal: one session, message after message. */
class Chat {
  readonly #paint = stdout.paint;

  constructor(
    private readonly session: Session,
    private readonly runOutput: RunOutput,
    private readonly keyboard: Keyboard,
    private readonly interrupts: Interrupts,
    /** The files of `--attach` wait here for the first message that is typed. */
    private attachments: Attachment[],
  ) {}

  async run(): Promise<void> {
    const paint = this.#paint;
    this.#greet();
    for (const text of this.session.listEarlierMessages()) this.keyboard.remember(text);
    if (this.session.isRecorded) await this.#catchUp();
    this.#say(...this.attachments.map((file) => paint.dim(`+ ${describeAttachment(file)} goes with your next message.`)));

    const chat = { continuation: paint.dim("… "), complete: (line: string) => complete(line, this.session) };
    for (let wasWarned = false; !this.interrupts.signal.aborted; ) {
      stdout.write("\n");
      const typed = await this.keyboard.read({ prompt: paint.cyan(paint.bold("› ")), signal: this.interrupts.signal, chat });
      if (typed === "end" || (typed === "interrupt" && wasWarned)) return;
      wasWarned = typed === "interrupt";
      const text = typed === "interrupt" ? "" : typed.text.trimEnd();
      if (wasWarned) this.#say(paint.dim("Press Ctrl-C again, or Ctrl-D, to leave."));
      const lines = text ? await this.#turn((signal) => this.#handle(text, signal)) : [];
      if (lines === "exit") return;
      this.#say(...lines);
    }
  }

  #greet(): void {
    const paint = this.#paint;
    const { agent, root, isRecorded, id } = this.session;
    const facts = [...(agent.kind === "agent" ? [agent.models[0].label] : []), root].map(oneLine).join(" · ");
    this.#say(
      `${paint.bold(oneLine(agent.name))} ${paint.dim(`· ${facts}`)}`,
      paint.dim(`${isRecorded ? `Continuing run ${id}.` : "Say what to do."} /help lists the commands.`),
    );
    // The warnings are shown now, while the person can still decide not to begin.
    for (const message of agent.warnings) this.#say(...plainText(`warning: ${message}`).split("\n").map(paint.yellow));
    this.runOutput.view.skipWarnings(agent.warnings);
  }

  /** Shows the history of a resumed run, and finishes its last turn. */
  async #catchUp(): Promise<void> {
    const { request, steering, outcome, text } = this.session.state;
    if (!this.session.hasTask) return;
    for (const each of request ? [request.text, ...steering] : []) this.#say(...formatRequest(each, this.#paint));
    if (outcome?.status === "done" && !steering.length) this.#say(...replyLines(text, this.#paint, stdout.surface.columns));
    else this.#say(...(await this.#turn((signal) => this.#send(undefined, [], signal))));
  }

  async #handle(text: string, signal: AbortSignal): Promise<string[] | "exit"> {
    const { session } = this;
    const line = parseLine(text, session.skills);
    if (line.kind === "command")
      return runSlashCommand(line.name, { session, argument: line.argument, paint: this.#paint, signal });
    if (line.kind === "shell") {
      this.runOutput.view.showWait("Running");
      await session.runCommand(line.command, signal);
      return [this.#paint.dim("The model sees this with your next message.")];
    }
    if (line.kind === "message") return this.#send(text, await this.#collectAttachments(text, line.skill, signal), signal);
    const guess = nearest(line.name, listNames(session));
    const cause = `There is no command ${oneLine(line.name)}${guess ? `: did you mean "${guess}"?` : ". /help lists them."}`;
    throw new UserError(cause, `${NOT_SENT} To send it as a message, start it with a space.`);
  }

  /** Handles a line that was typed during a turn. Returns false if it must wait for the turn's end. */
  async #handleInTurn(text: string, signal: AbortSignal): Promise<boolean> {
    const { session } = this;
    const paint = this.#paint;
    const line = parseLine(text, session.skills);
    if (line.kind === "message") return !line.skill && session.steer(text);
    if (line.kind !== "command" || !isAllowedInTurn(line.name)) return false;
    const lines = await runSlashCommand(line.name, { session, argument: line.argument, paint, signal }).catch((error: unknown) =>
      formatErrorLines(errorMessage(error), paint),
    );
    this.#say(...formatRequest(text, paint), ...lines);
    return true;
  }

  async #collectAttachments(text: string, skill: Skill | undefined, signal: AbortSignal): Promise<Attachment[]> {
    try {
      const mentioned = await readMentions(text, this.session.mentionContext, signal);
      const attachments = [...(skill ? [attachSkill(skill)] : []), ...this.attachments, ...mentioned];
      checkTotalSize(attachments);
      this.attachments = [];
      return attachments;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      throw new UserError(error.message, `${NOT_SENT} An @word in backticks stays text.`);
    }
  }

  /** Returns the lines that end the turn. */
  async #send(text: string | undefined, attachments: Attachment[], signal: AbortSignal): Promise<string[]> {
    const paint = this.#paint;
    const outcome = await this.session.send(text, { signal, attachments });
    this.runOutput.view.flush();
    if (outcome.output !== null) stdout.json(outcome.output, 2);
    const ending = outcome.status === "interrupted" ? [paint.yellow("Stopped.")] : formatOutcomeError(outcome, paint);
    return ["", ...ending, paint.dim(formatStatus(this.session))];
  }

  /** Runs one turn. Esc, Ctrl-C or a `UserError` ends the turn, and the chat continues. */
  async #turn<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T | string[]> {
    const turn = new AbortController();
    const stopListening = onAbort(this.interrupts.signal, () => turn.abort());
    let stoppedBy: "Esc" | "Ctrl-C" | undefined;
    const stop = (key: typeof stoppedBy) => (): void => {
      stoppedBy = key;
      turn.abort();
    };
    this.interrupts.onInterrupt = stop("Ctrl-C");
    try {
      const keys = { onLine: (text: string) => this.#handleInTurn(text, turn.signal), onEscape: stop("Esc") };
      return await this.keyboard.duringTurn(keys, () => work(turn.signal));
    } catch (error) {
      if (turn.signal.aborted) return [this.#paint.yellow("Stopped.")];
      if (error instanceof UserError) return formatErrorLines(error.message, this.#paint);
      throw error;
    } finally {
      this.interrupts.onInterrupt = undefined;
      stopListening();
      this.runOutput.view.flush();
      // If a signal ends odd, the steering stays in the journal for a resume.
      const unsent = this.interrupts.signal.aborted ? [] : await this.session.withdrawSteering();
      if (stoppedBy === "Esc" || (unsent.length && !stoppedBy)) this.keyboard.putBack(unsent);
    }
  }

  #say(...lines: string[]): void {
    stdout.surface.print(lines);
  }
}

export async function chat(session: Session, runOutput: RunOutput, interrupts: Interrupts, files: Attachment[]): Promise<number> {
  const keyboard = runOutput.keyboard as Keyboard;
  try {
    await keyboard.hold(() => new Chat(session, runOutput, keyboard, interrupts, files).run());
  } finally {
    await session.close();
  }
  if (session.isRecorded) stdout.lines([stdout.paint.dim(`To continue later: odd resume ${session.id}`)]);
  return interrupts.exitCode ?? EXIT.done;
}
