import { type SubAgentResult, WAITING } from "../core/result.js";
import { defineTool, type Tool, type ToolContext, type ToolDisplay } from "../core/tool.js";
import type { JsonObject } from "../util/json.js";
import { suggest } from "../util/words.js";
import { parameters } from "./builtin/define.js";

const PROPERTIES = { agent: { type: "string" }, task: { type: "string", minLength: 1 } };
export const DELEGATE_PARAMETERS = parameters(["agent", "task"], PROPERTIES);

export const DELEGATE_DISPLAY: ToolDisplay = {
  subject: ({ agent, task }) => [agent, task].filter((part) => typeof part === "string").join(": "),
};

export interface DelegateInput {
  name: string;
  type: string;
  enum?: unknown[];
  description?: string;
  isRequired: boolean;
}

interface Delegate {
  name: string;
  description?: string;
  /** The inputs that the model may give. */
  inputs: DelegateInput[];
  /** Runs the sub-agent on a thread of its own. */
  run(task: string, inputs: JsonObject, context: ToolContext): Promise<SubAgentResult>;
}

function describeInput({ name, type, enum: choices, description, isRequired }: DelegateInput): string {
  const facts = `${choices ? choices.map((each) => JSON.stringify(each)).join(" or ") : type}${isRequired ? ", required" : ""}`;
  return `\n  input ${name} (${facts})${description ? `: ${description.trim()}` : ""}`;
}

function describeAgent({ name, description, inputs }: Delegate): string {
  return `\n- ${name}${description ? `: ${description.trim()}` : ""}${inputs.map(describeInput).join("")}`;
}

/** Each input is named, since some providers refuse an object without properties. A name that agents type differently is text. */
function buildParameters(inputs: DelegateInput[]): JsonObject {
  if (!inputs.length) return DELEGATE_PARAMETERS;
  const isDisputed = ({ name, type }: DelegateInput) => inputs.some((other) => other.name === name && other.type !== type);
  const properties = Object.fromEntries(inputs.map((input) => [input.name, { type: isDisputed(input) ? "string" : input.type }]));
  return parameters(["agent", "task"], { ...PROPERTIES, inputs: { type: "object", properties } });
}

function checkInputs({ name: agent, inputs }: Delegate, given: JsonObject): void {
  const names = inputs.map(({ name }) => name);
  const unknown = Object.keys(given).find((name) => !names.includes(name));
  if (unknown)
    throw new Error(`The input "${unknown}" cannot be given to "${agent}", which takes ${names.join(", ") || "none"}.`);
  const missing = inputs.find(({ name, isRequired }) => isRequired && given[name] === undefined);
  if (missing) throw new Error(`The agent "${agent}" needs the input "${missing.name}". Give it in inputs.`);
}

export function delegateTool(delegates: Delegate[]): Tool {
  return defineTool<{ agent: string; task: string; inputs?: JsonObject }>({
    name: "delegate",
    description:
      "Hand a task to another agent, and get its answer. It works on the same files but sees nothing of this conversation, " +
      `so say all that it needs. Calls in one reply run in parallel. The agents:${delegates.map(describeAgent).join("")}`,
    parameters: buildParameters(delegates.flatMap(({ inputs }) => inputs)),
    effect: "delegate",
    async execute({ agent, task, inputs = {} }, context) {
      const delegate = delegates.find(({ name }) => name === agent);
      const names = delegates.map(({ name }) => name);
      if (!delegate) throw new Error(`There is no agent "${agent}": ${suggest(agent, names)}`);
      if (!task.trim()) throw new Error("The task is blank. Say what the agent is to do.");
      checkInputs(delegate, inputs);
      const { name, outcome, text, output } = await delegate.run(task, inputs, context);
      // This value is no result: the call stays open until a person has answered the sub-agent.
      if (outcome.status === "waiting") return WAITING;
      if (outcome.error) throw new Error(`The agent "${name}" did not finish. ${outcome.error.message}`);
      return { text, output };
    },
  });
}
