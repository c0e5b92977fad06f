// An agent as the tool that a client sees.
import { isWorkflow } from "../../config/agent-config.js";
import { listFileInputs } from "../../config/inputs.js";
import type { ToolSpec } from "../../core/tool.js";
import type { JobRequest, JobRunner } from "../../jobs/job-runner.js";
import { UserError } from "../../util/errors.js";
import { type JsonObject, unique } from "../../util/json.js";

export type AgentTool = ToolSpec & { runner: JobRunner };

const MAX_NAME = 64;

function buildAgentTool(runner: JobRunner): AgentTool {
  const { agent } = runner.options;
  const { name, description, task, inputs } = agent.config;
  const [fileInput] = listFileInputs(inputs);
  if (fileInput)
    throw new UserError(
      `${agent.file} cannot be served: its input "${fileInput}" is a file, so a client could name any file on this machine.`,
      "Make the input a string, and let the agent read that path inside its sandbox.",
    );
  const about = task ? "What the agent is to do. Without it, the agent does its own task." : "What the agent is to do.";
  const required = Object.keys(inputs).filter((input) => inputs[input]?.default === undefined);
  return {
    runner,
    name: name.replace(/[^\w-]/g, "_").slice(0, MAX_NAME),
    description: description ?? `Runs the agent "${name}".`,
    parameters: {
      type: "object",
      properties: { task: { type: "string", description: about }, ...inputs },
      required: unique([...(task || isWorkflow(agent) ? [] : ["task"]), ...required]),
      additionalProperties: false,
    },
  };
}

export function buildAgentTools(runners: JobRunner[]): AgentTool[] {
  const tools = runners.map(buildAgentTool);
  for (const { name } of tools) {
    const [first, second] = tools.filter((tool) => tool.name === name).map(({ runner }) => runner.options.agent.file);
    if (second)
      throw new UserError(`${first} and ${second} would both be the tool "${name}".`, "Give one of them another `name`.");
  }
  return tools;
}

/** An argument that is an input of the agent's own task does not replace that task. */
export function readRequest({ runner }: AgentTool, args: JsonObject): JobRequest {
  const { config } = runner.options.agent;
  const { task, ...others } = args;
  const isInput = Object.hasOwn(config.inputs, "task");
  const given = isInput && config.task ? "" : String(task ?? "");
  return { task: given.trim() ? given : undefined, inputs: isInput ? args : others };
}
