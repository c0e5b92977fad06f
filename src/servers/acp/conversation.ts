import { type ContentBlock, RequestError, type SessionUpdate, type StopReason } from "@agentclientprotocol/sdk";
import { type ApprovalRequest, hasExpired, isQuestion, type QuestionRequest } from "../../core/approval.js";
import type { RunEvent } from "../../core/events.js";
import type { Answer, AskContext } from "../../runtime/context.js";
import type { SendOptions, Session } from "../../runtime/session.js";
import { createBusyError } from "../../runtime/session-errors.js";
import { onAbort } from "../../util/async.js";
import { UserError } from "../../util/errors.js";
import { visibleText } from "../../util/plain-text.js";
import { type Editor, requestPermission } from "./permissions.js";
import { readPrompt } from "./prompt.js";
import { type AcpOptions, openInFolder } from "./sessions.js";
import { EditorView } from "./view.js";

export const INTERNAL_ERROR = -32603;
const COMMANDS = [
  { name: "continue", description: "Continue what was stopped or has failed, with fresh limits" },
  { name: "undo", description: "Take back the file changes of the latest message" },
  { name: "redo", description: "Bring back what /undo took back" },
];

/** One session of an editor, which is one run. */
export class Conversation {
  readonly #options: AcpOptions;
  // `open` sets the next two fields.
  session!: Session;
  #view!: EditorView;
  /** True while the run is closed. If it cannot be opened, as when its file has a mistake, the next prompt tries again. */
  #needsResume = false;
  /** The question that ended the last turn, and the message that answers it. */
  #question?: { id: string; answer?: string };
  #turn?: { controller: AbortController; done: Promise<unknown> };

  constructor(
    options: AcpOptions,
    private readonly folder: string,
    private readonly editor: Editor,
  ) {
    const runtime = { ...options.runtime, onEvent: this.#onEvent, approve: this.#approve, conversation: "editor" as const };
    this.#options = { ...options, runtime };
  }

  /** With `id`, it resumes that run and sends the editor its history and any question that awaits a message. */
  async open(id: string | undefined, signal: AbortSignal): Promise<void> {
    const { session, past } = await openInFolder(this.#options, this.folder, id, signal);
    this.session = session;
    this.#view = new EditorView(session.root, (update) => this.#send(update));
    this.#view.replay(past);
    for (const { request } of session.unanswered.filter((approval) => !hasExpired(approval)))
      if (isQuestion(request) && !request.choices) this.#askInConversation(request);
    // This update must follow the response, from which the editor learns the session's id.
    setImmediate(() => this.#send({ sessionUpdate: "available_commands_update", availableCommands: COMMANDS }));
  }

  async prompt(blocks: ContentBlock[], signal: AbortSignal): Promise<StopReason> {
    // An editor may send the next prompt right behind a cancel.
    if (this.#turn?.controller.signal.aborted) await this.#turn.done;
    if (this.#turn) throw createBusyError();
    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort());
    const answering = this.#answer(blocks, controller.signal)
      .catch((error: unknown): StopReason | Promise<never> => (controller.signal.aborted ? "cancelled" : Promise.reject(error)))
      .finally(() => {
        stopListening();
        this.#view.endTurn();
        this.#turn = undefined;
      });
    this.#turn = { controller, done: answering.catch(() => {}) };
    return answering;
  }

  cancel(): void {
    this.#turn?.controller.abort();
  }

  /** Ends every process, then the journal. */
  async close(): Promise<void> {
    this.cancel();
    await this.#turn?.done;
    await this.session.close();
  }

  async #answer(blocks: ContentBlock[], signal: AbortSignal): Promise<StopReason> {
    if (this.#needsResume) await this.#resume(signal);
    const { text, attachments } = await readPrompt(blocks, this.session, this.#options.runtime, signal);
    const command = attachments.length ? undefined : text.trim();
    const [, direction, force] = /^\/(undo|redo)( --force)?$/.exec(command ?? "") ?? [];
    if (direction === "undo" || direction === "redo")
      return this.session.undo({ direction, force: force !== undefined, signal }).then(() => "end_turn");
    if (command === "/continue") return this.#continue(signal);
    if (command === "") throw new UserError("The message is empty.", "Say what to do.");
    if (this.#question) {
      if (!command) throw new UserError("An answer is a text, without files.");
      this.#question.answer = command;
      return this.#run(undefined, { signal });
    }
    if (this.session.isWorkflow && this.session.isRecorded)
      throw new UserError("A workflow takes no message once it has started.", "Send /continue, or start a new session.");
    signal.throwIfAborted();
    return this.#run(text, { signal, attachments });
  }

  /** Reopens the run as `odd resume` does, since only a resume resets limits and failed steps. */
  async #continue(signal: AbortSignal): Promise<StopReason> {
    if (!this.session.hasTask || (this.session.state.outcome?.status === "done" && !this.session.hasDueActions))
      throw new UserError("There is nothing to continue.");
    this.#question = undefined;
    if (this.session.isRecorded) {
      this.#needsResume = true;
      await this.session.close();
      await this.#resume(signal);
    }
    return this.#run(undefined, { signal });
  }

  async #resume(signal: AbortSignal): Promise<void> {
    this.session = (await openInFolder(this.#options, this.folder, this.session.id, signal)).session;
    this.#needsResume = false;
  }

  /** The protocol has no stop reason for a failure, so that is the error of the request. */
  async #run(text: string | undefined, options: SendOptions & { signal: AbortSignal }): Promise<StopReason> {
    const { id, status, error } = await this.session.send(text, options);
    if (status !== "waiting") this.#question = undefined;
    if (this.#question && !options.signal.aborted) return "end_turn";
    if (options.signal.aborted || status === "interrupted" || status === "waiting") return "cancelled";
    if (!error) return "end_turn";
    // The editor removes a refused prompt from its conversation, and the model would refuse it again.
    if (error.kind === "refusal") return this.session.clear("request").then(() => "refusal");
    if (status !== "limit") throw new RequestError(INTERNAL_ERROR, error.message, { run: id, kind: error.kind });
    this.#view.say(`${error.message} /continue starts the limits again.`);
    return error.kind === "turns" ? "max_turn_requests" : "max_tokens";
  }

  #onEvent = (event: RunEvent): void => {
    this.#view.show(event);
    if (event.type !== "warning") return;
    this.editor.log(event.message);
    if (this.editor.showsNotices) this.#send({ sessionUpdate: "notice", severity: "warning", title: event.message });
  };

  #approve = async (request: ApprovalRequest, context: AskContext): Promise<Answer> => {
    const choices = isQuestion(request) ? request.choices : undefined;
    if (isQuestion(request) && !choices) return this.#askInConversation(request);
    const toolCall = this.#view.describeRequest(request, context.diff);
    const answer = await requestPermission(this.editor, this.session.id, toolCall, context, choices);
    // An answer may come late, when its own turn has ended.
    if (answer === "waiting" && !context.signal.aborted) this.cancel();
    return answer;
  };

  /** A permission request has only buttons, so this question ends the turn, and the next message is its answer. */
  #askInConversation({ id, question }: QuestionRequest): Answer {
    const answer = this.#question?.id === id ? this.#question.answer : undefined;
    if (answer) {
      this.#question = undefined;
      return { approved: true, answer, by: this.editor.user };
    }
    if (!this.#question) this.#view.say(`${visibleText(question)}\n\nYour next message is the answer.`);
    this.#question ??= { id };
    return "waiting";
  }

  /** An editor that has gone needs no update. */
  #send(update: SessionUpdate): void {
    this.editor.client.notify("session/update", { sessionId: this.session.id, update }).catch(() => {});
  }
}
