import type { ScriptStep } from "../config/steps.js";
import { type Ends, redactEnds } from "../core/ends.js";
import type { Redactor } from "../core/redact.js";
import type { StepRecord } from "../core/step-state.js";
import { fillText, markCut, type Scope } from "../expressions/evaluate.js";
import type { Finished } from "../sandbox/sandbox.js";
import { succeeded } from "../tools/run-command.js";
import { MAX_VARIABLE } from "../util/environment.js";
import { type JsonObject, mapValues } from "../util/json.js";
import { MB } from "../util/size-limits.js";
import { sum } from "../util/sum.js";
import { takeTail } from "../util/truncate.js";

const MAX_OUTPUT_BYTES = MB;
/** A run holds the outputs of all its scripts in memory. Once they have this length together, later ones keep less. */
const MAX_TOTAL_LENGTH = 128 * MB;
const MAX_LATE_OUTPUT_BYTES = 16 * 1024;
const MAX_QUOTED_LINES = 10;
const MAX_QUOTED_BYTES = 2000;

/** The result of a script step, and a `problem` that says why it failed. */
type ScriptEnding = { result: JsonObject; problem?: string };

function fillVariable(name: string, template: string, scope: Scope): string {
  const value = fillText(template, scope);
  const bytes = Buffer.byteLength(value);
  if (bytes > MAX_VARIABLE)
    throw new Error(`env.${name} has ${bytes} bytes, and a variable takes up to 120 kB. Pass it in a file.`);
  if (value.includes("\0")) throw new Error(`env.${name} holds a NUL character, which a variable cannot. Pass it in a file.`);
  return value;
}

/** Fills in a script's arguments and variables. Throws if an expression fails, or if a variable cannot hold its value. */
export function fillScript({ run, env }: Pick<ScriptStep, "run" | "env">, scope: Scope): Pick<ScriptStep, "run" | "env"> {
  return {
    run: typeof run === "string" ? run.replaceAll("$${{", () => "${{") : run.map((argument) => fillText(argument, scope)),
    env: mapValues(env, (template, name) => fillVariable(name, template, scope)),
  };
}

/** Redacts first and cuts second, so that no cut leaves half of a secret. */
function readOutput(ends: Ends, redactor: Redactor, maxBytes: number): string {
  const text = redactEnds(ends, redactor)[ends.tail ? "tail" : "head"].replace(/\r?\n$/, "");
  if (!ends.tail && Buffer.byteLength(text) <= maxBytes) return text;
  const mark = markCut(maxBytes < MAX_OUTPUT_BYTES ? "the run's outputs are over 128 MB together" : "it is over 1 MB");
  return mark + takeTail(text, maxBytes - Buffer.byteLength(mark));
}

/** This much of the end of each output must be kept, so that a secret at the cut is still whole when it is redacted. */
export const countTailBytes = (redactor: Redactor): number => MAX_OUTPUT_BYTES + redactor.maxSecretLength + 3;

/** Returns how much of each output the next script of the run may keep. */
export function findOutputLimit(records: Iterable<StepRecord>): number {
  const outputs = [...records].flatMap(({ ending }) => [ending?.result?.stdout, ending?.result?.stderr]);
  return sum(outputs.map((text) => String(text ?? "").length)) < MAX_TOTAL_LENGTH ? MAX_OUTPUT_BYTES : MAX_LATE_OUTPUT_BYTES;
}

export function readScriptResult(finished: Finished, redactor: Redactor, maxBytes: number): ScriptEnding {
  const { code, timedOut, hints } = finished;
  const stdout = readOutput(finished.stdout, redactor, maxBytes);
  const stderr = readOutput(finished.stderr, redactor, maxBytes);
  const result = { exit_code: code, stdout, stderr };
  if (succeeded(finished)) return { result };
  const cause = timedOut ? "The script ran out of time." : `The script exited with ${code}.`;
  const quoted = takeTail(stderr.trim() || stdout.trim(), MAX_QUOTED_BYTES);
  return { result, problem: [cause, ...quoted.split("\n").slice(-MAX_QUOTED_LINES), ...hints].filter(Boolean).join("\n") };
}
