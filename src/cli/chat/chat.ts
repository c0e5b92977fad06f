import type { Attachment } from "../../core/attachments.js";
import type { Skill } from "../../core/skill.js";
import { checkTotalSize } from "../../runtime/attachments/attachments.js";
import { readMentions } from "../../runtime/attachments/mentions.js";
import type { Session } from "../../runtime/session.js";
import { attachSkill } from "../../tools/skill.js";
import { onAbort } from "../../util/async.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { describeAttachment } from "../../views/attachments.js";
import { formatErrorLines, formatOutcomeError } from "../../views/terminal/outcome.js";
import { replyLines } from "../../views/terminal/reply.js";
import { formatRequest, type TerminalView } from "../../views/terminal/view.js";
import { EXIT, stdout } from "../console.js";
import type { Interrupts } from "../interrupts.js";
import type { RunOutput } from "../run-output.js";
import { complete, formatStatus, NOT_SENT, parseLine } from "./commands.js";
import type { Keyboard } from "./keyboard.js";

const { paint } = stdout;
const say = (...lines: string[]): void => stdout.surface.print(lines);

/** A conversation at the terminal: one session, message after message. */
class Chat {
  constructor(
    private readonly session: Session,
    private readonly view: TerminalView,
    private readonly keyboard: Keyboard,
    private readonly interrupts: Interrupts,
    /** The files of `--attach` wait here for the first message that is typed. */
    private attachments: Attachment[],
  ) {}

  async run(): Promise<void> {
    this.#greet();
    for (const text of this.session.listEarlierMessages()) this.keyboard.remember(text);
    if (this.session.isRecorded) await this.#catchUp();
    say(...this.attachments.map((file) => paint.dim(`+ ${describeAttachment(file)} goes with your next message.`)));

    const chat = { continuation: paint.dim("… "), complete: (line: string) => complete(line, this.session) };
    for (let wasWarned = false; !this.interrupts.signal.aborted; ) {
      stdout.write("\n");
      const typed = await this.keyboard.read({ prompt: paint.cyan(paint.bold("› ")), signal: this.interrupts.signal, chat });
      if (typed === "end" || (typed === "interrupt" && wasWarned)) return;
      wasWarned = typed === "interrupt";
      const text = typed === "interrupt" ? "" : typed.text.trimEnd();
      if (wasWarned) say(paint.dim("Press Ctrl-C again, or Ctrl-D, to leave."));
      const lines = text ? await this.#turn((signal) => this.#handle(text, signal)) : [];
      if (lines === "exit") return;
      say(...lines);
    }
  }

  #greet(): void {
    const { agent, root, isRecorded, id } = this.session;
    const facts = [...(agent.kind === "agent" ? [agent.models[0].label] : []), root].map(oneLine).join(" · ");
    say(`${paint.bold(oneLine(agent.name))} ${paint.dim(`· ${facts}`)}`);
    say(paint.dim(`${isRecorded ? `Continuing run ${id}.` : "Say what to do."} /help lists the commands.`));
    // The warnings are shown now, while the person can still decide not to begin.
    for (const message of agent.warnings) say(...plainText(`warning: ${message}`).split("\n").map(paint.yellow));
    this.view.shownWarnings = agent.warnings;
  }

  /** Shows the history of a resumed run, and finishes its last turn. */
  async #catchUp(): Promise<void> {
    const { request, steering, outcome, text } = this.session.state;
    if (!this.session.hasTask) return;
    for (const each of request ? [request.text, ...steering] : []) say(...formatRequest(each, paint));
    if (outcome?.status === "done" && !steering.length) say(...replyLines(text, paint, stdout.surface.columns));
    else say(...(await this.#turn((signal) => this.#send(undefined, [], signal))));
  }

  async #handle(text: string, signal: AbortSignal): Promise<string[] | "exit"> {
    const { session, view } = this;
    const { run, argument, skill } = parseLine(text, session);
    if (run) return run({ session, argument, paint, signal, showWait: (label) => view.showWait(label) });
    return this.#send(text, await this.#collectAttachments(text, skill, signal), signal);
  }

  /** Handles a line that was typed during a turn. Returns false if it must wait for the turn's end. */
  async #handleInTurn(text: string, signal: AbortSignal): Promise<boolean> {
    const { run, runsInTurn, skill } = parseLine(text, this.session);
    if (!runsInTurn) return !run && !skill && this.session.steer(text);
    const lines = await this.#handle(text, signal).catch((error: unknown) => formatErrorLines(errorMessage(error), paint));
    say(...formatRequest(text, paint), ...lines);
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
    const outcome = await this.session.send(text, { signal, attachments });
    this.view.flush();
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
      if (turn.signal.aborted) return [paint.yellow("Stopped.")];
      if (error instanceof UserError) return formatErrorLines(error.message, paint);
      throw error;
    } finally {
      this.interrupts.onInterrupt = undefined;
      stopListening();
      this.view.flush();
      // If a signal ends odd, the steering stays in the journal for a resume.
      const unsent = this.interrupts.signal.aborted ? [] : await this.session.withdrawSteering();
      if (stoppedBy === "Esc" || (unsent.length && !stoppedBy)) this.keyboard.typedAhead.putBack(unsent);
    }
  }
}

export async function chat(session: Session, output: RunOutput, interrupts: Interrupts, files: Attachment[]): Promise<number> {
  const keyboard = output.keyboard as Keyboard;
  await keyboard.hold(() => new Chat(session, output.view, keyboard, interrupts, files).run()).finally(() => session.close());
  if (session.isRecorded) stdout.lines([paint.dim(`To continue later: odd resume ${session.id}`)]);
  return interrupts.exitCode ?? EXIT.done;
}
