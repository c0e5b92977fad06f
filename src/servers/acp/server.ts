import type { AgentRequestContext, InitializeResponse, NewSessionRequest, Stream } from "@agentclientprotocol/sdk";
import { agent, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import { VERSION } from "../../generated/version.js";
import { onAbort } from "../../util/async.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { Conversation, INTERNAL_ERROR } from "./conversation.js";
import { type AcpOptions, createNotFoundError } from "./sessions.js";

const INVALID_PARAMS = -32602;
const INITIALIZED: InitializeResponse = {
  protocolVersion: PROTOCOL_VERSION,
  agentInfo: { name: "odd", version: VERSION },
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    sessionCapabilities: { close: {} },
  },
  authMethods: [],
};

/** One agent file as an agent of the Agent Client Protocol, for one editor. */
export class AcpServer {
  readonly #conversations = new Map<string, Conversation>();
  readonly #activeRequests = new Set<Promise<unknown>>();
  #showsNotices = false;

  constructor(
    private readonly options: AcpOptions,
    private readonly user: string,
    private readonly log: (warning: string) => void,
  ) {}

  /** Returns when the editor has gone or the signal has aborted, and every process has ended and every journal is closed. */
  async serve(stream: Stream, signal: AbortSignal): Promise<void> {
    const connection = agent({ name: "odd" })
      .onRequest("initialize", ({ params }) => {
        this.#showsNotices = Boolean(params.clientCapabilities?.session?.notices);
        return INITIALIZED;
      })
      .onRequest("session/new", (context) => this.#handle(async () => ({ sessionId: await this.#open(context) })))
      .onRequest("session/load", (context) =>
        this.#handle(async () => void (await this.#open(context, context.params.sessionId))),
      )
      .onRequest("session/prompt", ({ params, signal }) =>
        this.#handle(async () => ({ stopReason: await this.#find(params.sessionId).prompt(params.prompt, signal) })),
      )
      .onRequest("session/close", ({ params }) => this.#handle(() => this.#close(params.sessionId)))
      .onNotification("session/cancel", ({ params }) => this.#conversations.get(params.sessionId)?.cancel())
      .connect(stream);
    onAbort(signal, () => connection.close());
    await connection.closed;
    // The SDK has aborted the open requests, but one of them may still add a session.
    await Promise.allSettled(this.#activeRequests);
    const closing = [...this.#conversations.values()].map((conversation) => conversation.close());
    await Promise.allSettled(closing);
    await Promise.all(closing);
  }

  /** Editors show an error's message, and the SDK would put only "Internal error" there. */
  #handle<T>(work: () => Promise<T>): Promise<T> {
    const request = work()
      .catch((error: unknown) => {
        const code = error instanceof UserError ? INVALID_PARAMS : INTERNAL_ERROR;
        throw error instanceof RequestError ? error : new RequestError(code, errorMessage(error));
      })
      .finally(() => this.#activeRequests.delete(request));
    this.#activeRequests.add(request);
    return request;
  }

  /** With `sessionId`, it loads that session. */
  async #open({ params, client, signal }: AgentRequestContext<NewSessionRequest>, sessionId?: string): Promise<string> {
    const open = this.#conversations.get(sessionId ?? "")?.session;
    // Before its first message, a session has no journal and no history.
    if (open && !open.isRecorded) return open.id;
    if (open) await this.#close(open.id);
    const editor = { client, user: this.user, log: this.log, showsNotices: this.#showsNotices };
    const conversation = new Conversation(this.options, params.cwd, editor);
    await conversation.open(sessionId, signal);
    this.#conversations.set(conversation.session.id, conversation);
    if (params.mcpServers.length) this.log("The editor's MCP servers are not added. Declare them under mcp in the agent file.");
    return conversation.session.id;
  }

  async #close(sessionId: string): Promise<void> {
    const conversation = this.#find(sessionId);
    this.#conversations.delete(sessionId);
    await conversation.close();
  }

  #find(sessionId: string): Conversation {
    const conversation = this.#conversations.get(sessionId);
    if (!conversation) throw createNotFoundError(sessionId);
    return conversation;
  }
}
