import { getModelFacts } from "../catalog/facts.js";
import { getAccess } from "../catalog/tools.js";
import { ECHO } from "../catalog/vendors.js";
import { type AgentDefinition, listAgentTree, listServers } from "../config/agent-config.js";
import { getThreadOf, MAIN } from "../core/events.js";
import { type AssistantMessage, failedReply, NO_USAGE, type ToolCall } from "../core/messages.js";
import type { Context, ModelCall } from "../core/model.js";
import type { Tool, ToolSpec } from "../core/tool.js";
import type { ConnectedModel } from "../runtime/connections/models.js";
import type { Connections } from "../runtime/context.js";
import type { Models, PreparedAgent } from "../runtime/prepare.js";
import { isOffered } from "../tools/mcp/tools.js";
import { type JsonObject, unique } from "../util/json.js";
import { count } from "../util/words.js";

export interface ScriptedCall {
  tool: string;
  args?: JsonObject;
  /** With a result, the call is not run. */
  result?: JsonObject;
  /** The replies of the sub-agent that a `delegate` call starts. */
  replies?: ScriptedReply[];
  /** A recording notes whether the call failed, and keeps arguments that were not JSON. */
  failed?: boolean;
  malformed?: string;
}

export interface ScriptedReply {
  text?: string;
  calls?: ScriptedCall[];
  /** A recording notes a reply that was cut off or refused. */
  stop?: "length" | "refusal";
}

const SUMMARY = "A scripted run has no model to write a summary.";

function listCalls(replies: ScriptedReply[]): ScriptedCall[] {
  return replies.flatMap((reply) => reply.calls ?? []).flatMap((call) => [call, ...listCalls(call.replies ?? [])]);
}

/** Plays replies in place of a model, and notes where the run differs from the script. */
export class Script {
  readonly problems: string[] = [];
  /** The calls that have been played, by their position, which is also their id. */
  readonly calls = new Map<string, ScriptedCall>();
  readonly #queues = new Map<string, ScriptedReply[]>();
  readonly #lastDelegations = new Map<string, Promise<unknown>>();
  readonly #given = new Map<string, number>();
  readonly #calledTools: string[];

  /**
   * `stepReplies` are by a step's id or, in a recording, by its key.
   * `served` has the tools that each agent's MCP servers had. Where it has none, they have the tools that the script calls.
   */
  constructor(
    replies: ScriptedReply[],
    stepReplies: Record<string, { replies?: ScriptedReply[] }> = {},
    private readonly served?: (agent: AgentDefinition) => ToolSpec[] | undefined,
  ) {
    this.#queues.set(MAIN, [...replies]);
    for (const [key, step] of Object.entries(stepReplies))
      if (step.replies) this.#queues.set(`${MAIN}/${key}`, [...step.replies]);
    this.#calledTools = unique(listCalls([...this.#queues.values()].flat()).map(({ tool }) => tool));
  }

  /** Gives the connections for a run of `top`. The run itself must be given an agent without MCP servers. */
  connect(top: AgentDefinition): Connections {
    return {
      connectModel: ({ provider, model }) => {
        // No variable is read, so a number that one would give is left at its default.
        const context_window = typeof model.context_window === "number" ? model.context_window : undefined;
        const facts = getModelFacts(ECHO, { id: model.id, context_window });
        return { label: `${provider.name}/${model.id}`, facts, complete: this.#complete };
      },
      provideTools: (declared, { file }) => {
        const served = this.#listServerTools(listAgentTree(top).find((agent) => agent.file === file) ?? top);
        return [
          ...declared.map((tool) => this.#scriptTool(tool, getAccess(tool.name) === "network")),
          ...served.map((spec) => this.#scriptTool({ ...spec, execute: () => ({}) }, true)),
        ];
      },
    };
  }

  /** For a run that is being recorded: the script answers only in the threads that it `owns`, and real models in the others. */
  shareModels(prepared: PreparedAgent, owns: (thread: string) => boolean): PreparedAgent {
    const share = (model: ConnectedModel): ConnectedModel => ({
      ...model,
      complete: (context, call) => (owns(call.thread) ? this.#complete(context, call) : model.complete(context, call)),
    });
    return { ...prepared, models: new Map([...prepared.models].map(([agent, models]) => [agent, models.map(share) as Models])) };
  }

  /** In such a run, only the calls that the script has made can have a scripted result. */
  readonly shareTools = (declared: Tool[]): Tool[] =>
    declared.map((tool) => {
      const scripted = this.#scriptTool(tool, getAccess(tool.name) === "network" || tool.name.includes("__"));
      return { ...tool, execute: (args, context) => (this.calls.has(context.position) ? scripted : tool).execute(args, context) };
    });

  readonly #complete = async (_context: Context, { thread, purpose, onDelta }: ModelCall): Promise<AssistantMessage> => {
    const reply = purpose === "summary" ? { text: SUMMARY } : this.#getQueue(thread).shift();
    const given = this.#given.get(thread) ?? 0;
    if (!reply) {
      const who = thread === MAIN ? "The agent" : `The sub-agent at ${thread}`;
      this.problems.push(`The replies ran out. ${who} asked for another after ${count(given, "reply", "replies")}.`);
      return failedReply({ kind: "provider", message: "The replies ran out." });
    }
    if (purpose === "reply") this.#given.set(thread, given + 1);
    const { text = "", calls = [], stop } = reply as ScriptedReply;
    if (text) onDelta?.({ type: "text", text });
    const blocks = calls.map((call, index) => this.#play(call, `${thread}/${given + 1}.${index + 1}`));
    const content = [...(text ? [{ type: "text" as const, text }] : []), ...blocks];
    return { role: "assistant", content, stopReason: stop ?? (calls.length ? "toolUse" : "stop"), usage: { ...NO_USAGE } };
  };

  #listServerTools(agent: AgentDefinition): ToolSpec[] {
    const served = this.served?.(agent);
    if (served) return served;
    const isServed = (name: string): boolean =>
      listServers(agent.config).some(
        ([server, { tools }]) => name.startsWith(`${server}__`) && isOffered(server, name.slice(server.length + 2), tools),
      );
    return this.#calledTools.filter(isServed).map((name) => ({ name, description: name, parameters: { type: "object" } }));
  }

  #scriptTool(tool: Tool, isRemote: boolean): Tool {
    const execute: Tool["execute"] = (args, context) => {
      const { result, replies } = this.calls.get(context.position) ?? {};
      if (tool.effect === "delegate" && !result && !replies)
        return this.#inTurn(context.position, () => tool.execute(args, context));
      if (result || !isRemote) return result ?? tool.execute(args, context);
      this.problems.push(`The call to ${tool.name} needs a \`result\`: a test starts no server and reaches no network.`);
      throw new Error("The script has no result for this call.");
    };
    return { ...tool, execute };
  }

  get unusedReplies(): number {
    return [...this.#queues.values()].flat().length;
  }

  /** Sub-agents that take their caller's replies run one after another, so that each always gets the same ones. */
  #inTurn(position: string, work: () => unknown): Promise<unknown> {
    const caller = getThreadOf(position);
    const done = Promise.allSettled([this.#lastDelegations.get(caller)]).then(work);
    this.#lastDelegations.set(caller, done);
    return done;
  }

  #play(call: ScriptedCall, position: string): ToolCall {
    this.calls.set(position, call);
    if (call.replies) this.#queues.set(position, [...call.replies]);
    return { type: "toolCall", id: position, name: call.tool, arguments: call.args ?? {}, malformed: call.malformed };
  }

  /** The rounds and items of a step share the step's replies. A sub-agent without replies takes its caller's next ones. */
  #getQueue(thread: string): ScriptedReply[] {
    return (
      this.#queues.get(thread) ?? this.#queues.get(thread.replace(/[@#][\d@#]+$/, "")) ?? this.#getQueue(getThreadOf(thread))
    );
  }
}
