// Providers differ in the schemas that they take, and one tool that they refuse fails the whole request.
import type { AssistantMessage } from "../core/messages.js";
import type { Context } from "../core/model.js";
import { checkBudgets } from "../core/next-step.js";
import { toPlainTool } from "../core/plain-tool.js";
import type { Thread } from "../core/thread.js";
import { estimateContext } from "../core/tokens.js";
import type { ToolSpec } from "../core/tool.js";
import { firstLine } from "../util/plain-text.js";
import { type Agent, currentModel } from "./agent.js";
import { discardUsage, isFailedReply, requestCompletion } from "./request-completion.js";

const ABOUT_DEFINITION = /schema|grammar|parameters|description|declaration/i;
const ABOUT_SCHEMA = /schema|grammar/i;
/** llama.cpp refuses a schema with status 500. Any other error that is retried is not about the request. */
const REFUSED_AS_TRANSIENT = /schema conversion|parse grammar/i;
/** These match a tool's index in an error: Gemini's `tools[0].function_declarations[3]`, then `tools[3]` or `tools.3`. */
const POSITIONS = [/function_?declarations[[.](\d+)/i, /\btools[[.](\d+)/];

function findNamedTool(tools: ToolSpec[], message: string): ToolSpec | undefined {
  const position = POSITIONS.map((pattern) => pattern.exec(message)?.[1]).find(Boolean);
  if (position) return tools[Number(position)];
  const words = ABOUT_DEFINITION.test(message) ? message.split(/[^\w-]+/) : [];
  // "find" or "read" may be an ordinary word of the message, so a word counts only if it looks like a tool's name.
  return tools.find(
    ({ name }) => words.includes(name) && (name.includes("_") || new RegExp(`['"\`]${name}['"\`]`).test(message)),
  );
}

/** Whether the provider found something wrong with the request itself. */
const isRefusal = ({ error, retry }: AssistantMessage): boolean =>
  error?.kind === "provider" && (!retry || REFUSED_AS_TRANSIENT.test(error.message));

/** Returns the provider's own words, without odd's advice. */
const getCause = ({ error }: AssistantMessage): string => firstLine(error?.message ?? "");

const isPlain = (tool: ToolSpec): boolean => JSON.stringify(toPlainTool(tool)) === JSON.stringify(tool);

/**
 * If the error names the definition of an MCP tool, changes the agent's tools and returns a warning. The tool is first
 * simplified, and left out if it is refused again. The user can fix any other tool, so that stays an error.
 */
export function adaptRefusedTools(agent: Agent, reply: AssistantMessage): string | undefined {
  if (!isRefusal(reply)) return undefined;
  const cause = getCause(reply);
  const named = findNamedTool(agent.tools, cause);
  const suspects = agent.tools.filter((tool) => (named ? tool === named : ABOUT_SCHEMA.test(cause)));
  const served = suspects.filter(({ name }) => agent.mcpToolNames.includes(name));
  const complex = served.filter((tool) => !isPlain(tool));
  if (complex.length) {
    agent.tools = agent.tools.map((tool) => (complex.includes(tool) ? toPlainTool(tool) : tool));
    return `The model gets a simpler definition of ${complex.map(({ name }) => name).join(", ")}, because ${cause}`;
  }
  if (!named || !served.length) return undefined;
  agent.tools = agent.tools.filter((tool) => tool !== named);
  return `The tool ${named.name} is left out, because ${cause}`;
}

/** A limit, the signal or another kind of error has ended the search. */
class ProbeStopped extends Error {}

/** Finds the MCP tools that are refused by offering them in short requests. Changes the agent's tools, and says how. */
async function probeTools(agent: Agent, thread: Thread, signal: AbortSignal): Promise<string[]> {
  const model = currentModel(agent, thread.state);
  async function isAccepted(tools: ToolSpec[]): Promise<boolean> {
    const context: Context = { tools, messages: [{ role: "user", content: "Answer OK, and call no tool." }] };
    if (checkBudgets(estimateContext(context), thread.budgets, model)) throw new ProbeStopped();
    const reply = await requestCompletion({ model, context, thread, purpose: "probe", signal });
    if (!reply || (isFailedReply(reply) && !isRefusal(reply))) throw new ProbeStopped();
    await discardUsage(reply.usage, model, thread);
    return !isFailedReply(reply);
  }

  /** Halves each group that is refused. Returns `accepted` with the tools of `group` that can join it, whole or simplified. */
  async function addAcceptable(accepted: ToolSpec[], group: ToolSpec[]): Promise<ToolSpec[]> {
    if (await isAccepted([...accepted, ...group])) return [...accepted, ...group];
    const middle = Math.ceil(group.length / 2);
    if (group.length > 1) return addAcceptable(await addAcceptable(accepted, group.slice(0, middle)), group.slice(middle));
    const simplified = [...accepted, ...group.map(toPlainTool)];
    return (await isAccepted(simplified)) ? simplified : accepted;
  }

  const served = agent.tools.filter(({ name }) => agent.mcpToolNames.includes(name));
  const others = agent.tools.filter((tool) => !served.includes(tool));
  if (!served.length || !(await isAccepted(others))) return [];
  const accepted = new Map((await addAcceptable(others, served)).map((tool) => [tool.name, tool]));
  agent.tools = agent.tools.flatMap(({ name }) => accepted.get(name) ?? []);
  return served
    .filter((tool) => accepted.get(tool.name) !== tool)
    .map(({ name }) => (accepted.has(name) ? `The model gets a simpler definition of ${name}` : `The tool ${name} is left out`));
}

/** Simplifies or leaves out the MCP tools that have made a request fail, and warns. Returns whether there were any. */
export async function adaptTools(agent: Agent, reply: AssistantMessage, thread: Thread, signal: AbortSignal): Promise<boolean> {
  const adapted = adaptRefusedTools(agent, reply);
  if (adapted) await thread.warn(adapted);
  // A scripted reply has no origin, and no server to ask.
  if (adapted || !reply.origin || !isRefusal(reply)) return adapted !== undefined;
  const probing = probeTools(agent, thread, signal);
  const changes = await probing.catch((error) => (error instanceof ProbeStopped ? [] : Promise.reject(error)));
  for (const change of changes) await thread.warn(`${change}, because ${getCause(reply)}`);
  return changes.length > 0;
}
