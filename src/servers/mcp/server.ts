import { type CallToolResult, fromJsonSchema, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import type { Launch, RunEvent } from "../../core/events.js";
import type { RunResult } from "../../core/result.js";
import { VERSION } from "../../generated/version.js";
import type { Host } from "../../runtime/context.js";
import { makePlan, type Plan } from "../../runtime/prepare.js";
import { realRoot } from "../../runtime/sandboxes.js";
import { Session } from "../../runtime/session.js";
import { complete, newLedger, requireTask } from "../../runtime/start.js";
import { onAbort } from "../../util/async.js";
import { messageOf } from "../../util/errors.js";
import { isObject, type JsonObject } from "../../util/json.js";
import { type Offer, requestOf } from "./offer.js";

/** Clients give up on a call that is silent for a minute, and one reply or command can take longer. */
const HEARTBEAT_MS = 10_000;

const textBlock = (text: string): CallToolResult["content"] => [{ type: "text", text }];

function answerOf(result: RunResult, hasOutput: boolean): CallToolResult {
  const { id, status, text, output, error, turns, cost, usage } = result;
  const _meta = { "odd/run": { id, status, turns, cost, usage } };
  if (error) return { isError: true, content: textBlock(`The run did not finish (${status}): ${error.message}`), _meta };
  const content = textBlock(hasOutput ? JSON.stringify(output) : text);
  return { content, ...(isObject(output) && { structuredContent: output }), _meta };
}

function stepOf(event: RunEvent): string | undefined {
  if (event.type === "tool.started") return `Calling ${event.call.name}`;
  if (event.type === "model.retrying") return `Retrying ${event.model}`;
  if (event.type !== "work.started") return undefined;
  return { reply: `Asking ${event.label}`, summary: "Compacting", check: `Checking: ${event.label}` }[event.work];
}

/** Tells the client of each step, if it has asked for that. */
function progressFor({ mcpReq }: ServerContext): { tell(step: string): void; stop(): void } {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  let message = "Starting";
  const tell = (step: string): void => {
    message = step;
    if (progressToken === undefined) return;
    // A client that has gone has cancelled the call too.
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } }).catch(() => {});
  };
  const timer = setInterval(() => tell(message), HEARTBEAT_MS);
  return { tell, stop: () => clearInterval(timer) };
}

/** Agents as the tools of an MCP server. Each call is a run of its own, with a journal. */
export class AgentService {
  readonly #underWay = new Map<AbortController, Promise<unknown>>();

  private constructor(
    private readonly plans: Map<Offer, Plan>,
    private readonly launch: Launch,
    private readonly host: Host,
  ) {}

  /** Rejects if a key, a variable or a root is missing, so that the client learns of it at once. */
  static async open(offers: Offer[], launch: Launch, host: Host): Promise<AgentService> {
    const plans = new Map<Offer, Plan>();
    for (const offer of offers) {
      realRoot(launch.root ?? offer.agent.config.sandbox.root);
      plans.set(offer, await makePlan(offer.agent, launch, host));
    }
    return new AgentService(plans, launch, host);
  }

  newServer(): McpServer {
    const server = new McpServer({ name: "odd", version: VERSION });
    for (const [offer, plan] of this.plans) {
      const inputSchema = fromJsonSchema<JsonObject>(offer.parameters);
      server.registerTool(offer.name, { description: offer.description, inputSchema }, (args, context) => {
        const controller = new AbortController();
        const stopListening = onAbort(context.mcpReq.signal, () => controller.abort());
        const call = this.#call(plan, requestOf(offer, args), context, controller.signal).finally(() => {
          stopListening();
          this.#underWay.delete(controller);
        });
        this.#underWay.set(controller, call);
        return call;
      });
    }
    return server;
  }

  /** Interrupts the runs, and waits until their processes have ended and their journals are written. */
  async close(): Promise<void> {
    for (const controller of this.#underWay.keys()) controller.abort();
    await Promise.all(this.#underWay.values());
  }

  async #call(plan: Plan, request: Launch, context: ServerContext, signal: AbortSignal): Promise<CallToolResult> {
    const progress = progressFor(context);
    const onEvent = (event: RunEvent): void => {
      this.host.onEvent?.(event);
      const step = stepOf(event);
      if (step) progress.tell(plan.redactor.text(step));
    };
    try {
      requireTask(plan.top, request.task, 'Give one in the argument "task".');
      const host = { ...this.host, onEvent };
      const session = await Session.open(plan, { ...this.launch, ...request }, host, newLedger(host), signal);
      return answerOf(await complete(session, undefined, signal), plan.top.config.output !== undefined);
    } catch (error) {
      return { isError: true, content: textBlock(plan.redactor.text(messageOf(error))) };
    } finally {
      progress.stop();
    }
  }
}
