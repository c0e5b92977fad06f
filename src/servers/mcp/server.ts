import { type CallToolResult, fromJsonSchema, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { isWorkflow } from "../../config/agent-config.js";
import { isQuestion } from "../../core/approval.js";
import type { RunEvent } from "../../core/events.js";
import type { RunResult } from "../../core/result.js";
import { VERSION } from "../../generated/version.js";
import type { JobQueue } from "../../jobs/job-queue.js";
import type { JobRunner } from "../../jobs/job-runner.js";
import { findWrittenRoot } from "../../runtime/changes/agent-copier.js";
import { createJournal, requireTask } from "../../runtime/start.js";
import { onAbort } from "../../util/async.js";
import { errorMessage } from "../../util/errors.js";
import { isObject, type JsonObject } from "../../util/json.js";
import { type AgentTool, buildAgentTools, readRequest } from "./agent-tool.js";

/** Clients give up on a call that is silent for a minute, and one reply or command can take longer. */
const HEARTBEAT_MS = 10_000;

const NOT_STARTED = "The server is shutting down, so the run did not start.";

const textBlock = (text: string): CallToolResult["content"] => [{ type: "text", text }];

function toCallResult(result: RunResult, hasOutput: boolean): CallToolResult {
  const { id, status, text, output, error, turns, cost, usage, actions } = result;
  const _meta = { "odd/run": { id, status, turns, cost, usage, ...(actions?.length && { actions }) } };
  if (status === "waiting") {
    const command = result.waitingFor?.every(isQuestion) ? `odd answer ${id} TEXT` : `odd approve ${id}`;
    const waiting = `The run ${id} is waiting for a person. \`odd show ${id}\` shows why, and \`${command}\` continues it.`;
    return { isError: true, content: textBlock(waiting), _meta };
  }
  if (error) return { isError: true, content: textBlock(`The run did not finish (${status}): ${error.message}`), _meta };
  const content = textBlock(hasOutput ? JSON.stringify(output) : text);
  return { content, ...(isObject(output) && { structuredContent: output }), _meta };
}

function describeProgress(event: RunEvent): string | undefined {
  if (event.type === "tool.started") return `Calling ${event.call.name}`;
  if (event.type === "action.started") return `Sending ${event.name}`;
  if (event.type === "model.retrying") return `Retrying ${event.model}`;
  if (event.type !== "work.started") return undefined;
  return { reply: `Asking ${event.label}`, summary: "Compacting", check: `Checking: ${event.label}` }[event.work];
}

/** Tells the client of each step, if it asked for progress. */
function startProgress({ mcpReq }: ServerContext): { report(step: string): void; stop(): void } {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  let message = "Starting";
  const report = (step: string): void => {
    message = step;
    if (progressToken === undefined) return;
    // A client that has gone has cancelled the call too.
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } }).catch(() => {});
  };
  const timer = setInterval(() => report(message), HEARTBEAT_MS);
  return { report, stop: () => clearInterval(timer) };
}

/** Agents as the tools of an MCP server. Each call is a run of its own, with a journal. */
export class AgentService {
  readonly #tools: AgentTool[];
  readonly #calls = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();

  /** Throws if an agent cannot be a tool. */
  constructor(
    runners: JobRunner[],
    private readonly queue: JobQueue,
  ) {
    this.#tools = buildAgentTools(runners);
  }

  get toolNames(): string {
    return this.#tools.map(({ name }) => name).join(", ");
  }

  newServer(): McpServer {
    const server = new McpServer({ name: "odd", version: VERSION });
    for (const tool of this.#tools) {
      const inputSchema = fromJsonSchema<JsonObject>(tool.parameters);
      server.registerTool(tool.name, { description: tool.description, inputSchema }, (args, context) => {
        const call = this.#call(tool, args, context).finally(() => this.#calls.delete(call));
        this.#calls.add(call);
        return call;
      });
    }
    return server;
  }

  /** Interrupts the runs, and waits until their processes have ended and their journals are written. */
  async close(reason?: unknown): Promise<void> {
    this.#closing.abort(reason);
    await Promise.all(this.#calls);
  }

  async #call(tool: AgentTool, args: JsonObject, context: ServerContext): Promise<CallToolResult> {
    const { prepared, options } = tool.runner;
    const request = readRequest(tool, args);
    // The reason that a client gives for cancelling must not pass for a reason of odd's own.
    const cancelled = new AbortController();
    onAbort(context.mcpReq.signal, () => cancelled.abort());
    const signal = AbortSignal.any([this.#closing.signal, cancelled.signal]);
    const progress = startProgress(context);
    const onEvent = (event: RunEvent): void => {
      const step = describeProgress(event);
      if (step) progress.report(prepared.redactor.text(step));
    };
    try {
      requireTask(prepared.top, request.task, 'Give one in the argument "task".');
      const work = (): Promise<RunResult> =>
        tool.runner.run({ ...request, journal: createJournal(options.runtime), budget: this.queue, onEvent }, signal);
      const onQueued = (): void => progress.report("Waiting in the queue");
      const result = await this.queue.run(work, signal, { root: findWrittenRoot(prepared.top, options.settings), onQueued });
      return toCallResult(result, !isWorkflow(prepared.top) && prepared.top.config.output !== undefined);
    } catch (error) {
      const reason = this.#closing.signal.aborted ? NOT_STARTED : errorMessage(error);
      return { isError: true, content: textBlock(prepared.redactor.text(reason)) };
    } finally {
      progress.stop();
    }
  }
}
