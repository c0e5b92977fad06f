// Checks the task and the inputs of a new run before it is accepted, so that a mistake is an answer and not a failed run.
import fs from "node:fs";
import path from "node:path";
import { type AgentDefinition, isWorkflow } from "../../config/agent-config.js";
import { readInput } from "../../config/inputs.js";
import { readAttachments } from "../../runtime/attachments/attachments.js";
import type { MachineContext } from "../../runtime/context.js";
import { errorMessage } from "../../util/errors.js";
import { isObject, type JsonObject } from "../../util/json.js";
import { quote, suggest } from "../../util/words.js";
import { ApiError } from "./api-error.js";
import type { NewRun } from "./schemas.js";

const MAX_NAME_BYTES = 255;

function listProblems({ config }: AgentDefinition, { task, inputs = {} }: NewRun): string[] {
  const declared = Object.keys(config.inputs);
  const problems = Object.keys(inputs).flatMap((name) =>
    declared.includes(name) ? [] : `The agent has no input named ${quote(name)}: ${suggest(name, declared)}`,
  );
  if (!isWorkflow(config) && !task?.trim() && !config.task) problems.push('There is no task. Give one in "task".');
  for (const [name, input] of Object.entries(config.inputs)) {
    const value = Object.hasOwn(inputs, name) ? inputs[name] : undefined;
    const problem = (text: string): number => problems.push(`The input "${name}" ${text}.`);
    if (value === undefined) {
      if (input.default === undefined) problem("is required");
    } else if (input.type !== "file") {
      const read = isObject(value) ? { wanted: `of the type ${input.type}` } : readInput(input, value);
      if ("wanted" in read) problem(`must be ${read.wanted}`);
    } else if (!isObject(value)) problem("is a file, so it must be { name, data }, with the data in base64");
    else if (!isFileName(String(value.name))) problem("needs the name of a file, without a folder");
    else if (!/^[\w+/\s-]*=?=?\s*$/.test(String(value.data))) problem("has data that is not in base64");
  }
  return problems;
}

const isFileName = (name: string): boolean => !/^\.{0,2}$|[/\\\p{Cc}]/u.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES;

/** Returns the inputs as a run takes them. Uploaded files are written below `folder`, and are given by their paths. */
export async function readRunInputs(
  agent: AgentDefinition,
  request: NewRun,
  folder: string,
  machine: MachineContext,
): Promise<JsonObject> {
  const problems = listProblems(agent, request);
  if (problems.length) throw new ApiError("invalid", problems.join("\n"));
  const inputs: JsonObject = { ...request.inputs };
  const files: string[] = [];
  for (const [input, value] of Object.entries(inputs)) {
    if (!isObject(value)) continue;
    // Two inputs may have files of one name.
    const file = path.join(folder, String(files.length), String(value.name));
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    fs.writeFileSync(file, Buffer.from(String(value.data), "base64"));
    files.push(file);
    inputs[input] = file;
  }
  await readAttachments(files, { ...machine, sandbox: agent.config.sandbox }).catch((error: unknown) => {
    const message = files.reduce((text, file) => text.replace(file, () => path.basename(file)), errorMessage(error));
    throw new ApiError("invalid", message);
  });
  return inputs;
}
