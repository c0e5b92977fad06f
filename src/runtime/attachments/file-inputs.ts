// Inputs of type `file`. A run's settings hold their paths, expressions give their names, and the journal holds their content.

import type { AgentConfig, InputValue } from "../../config/agent-config.js";
import { type LoadContext, resolvePath } from "../../config/files.js";
import { listFileInputs } from "../../config/inputs.js";
import type { Attachment } from "../../core/attachments.js";
import { type JournalEvent, MAIN, type RunSettings } from "../../core/events.js";
import { mainThread, type RunState } from "../../core/state.js";
import { UserError } from "../../util/errors.js";
import { asText } from "../../util/json.js";
import { quote } from "../../util/words.js";
import { readAttachments } from "./attachments.js";

/** Returns the inputs, with the paths among them made absolute. */
export function resolveFileInputs<Value>(
  config: AgentConfig,
  inputs: Record<string, Value>,
  { cwd, home }: Pick<LoadContext, "cwd" | "home">,
): Record<string, Value | string> {
  const paths = listFileInputs(config.inputs).flatMap((name) =>
    asText(inputs[name] ?? "") ? [[name, resolvePath(asText(inputs[name]), cwd, home)]] : [],
  );
  return { ...inputs, ...Object.fromEntries(paths) };
}

/**
 * Returns the files of the run that a sub-agent's inputs name. A step's value can come from a model, so it is never
 * read as a path. Throws if an input names none of them, or several.
 */
export function inheritFiles(config: AgentConfig, inputs: Record<string, InputValue>, run: RunState): Attachment[] {
  const latest = new Map(mainThread(run).attached.map(({ attachment }) => [attachment.input, attachment]));
  return listFileInputs(config.inputs).map((input) => {
    const value = asText(inputs[input] ?? config.inputs[input]?.default);
    const named = [...latest.values()].filter((file) => file.input !== undefined && file.name === value);
    const file = named.length > 1 ? named.find((each) => each.input === input) : named[0];
    if (file) return { ...file, input };
    const problem = named.length ? "and several of the run's files have that name" : "which is not one of the run's files";
    const fix = named.length ? "Give them different names." : "Declare an input of type file in the top file, and pass that on.";
    throw new UserError(`The input "${input}" of "${config.name}" is ${quote(value)}, ${problem}.`, fix);
  });
}

/** Reads the files that the run has not sent yet: all of them at first, and on a resume those with a new path. */
export async function readFileInputs(
  config: AgentConfig,
  { inputs = {}, envFile }: RunSettings,
  past: JournalEvent[],
  where: LoadContext,
  signal: AbortSignal,
): Promise<Attachment[]> {
  const declared = listFileInputs(config.inputs);
  if (!declared.length) return [];
  const lastMessage = past.findLastIndex(({ type, thread }) => type === "user.message" && thread === MAIN);
  const sentWith = past.slice(0, lastMessage + 1).findLast((event) => event.type === "run.started")?.launch;
  const names = declared.filter((name) => !sentWith || sentWith.inputs?.[name] !== inputs[name]);
  const paths = names.map((name) => asText(inputs[name] ?? config.inputs[name]?.default));
  const files = await readAttachments(paths, { ...where, envFile, sandbox: config.sandbox }, signal);
  return files.map((file, index) => ({ ...file, input: names[index] }));
}
