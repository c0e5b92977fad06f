// Turns what a stored run was asked, and what it answered, into cases for an evaluation.
import path from "node:path";
import { findSecrets } from "../config/secrets/secret-patterns.js";
import { hideKeys } from "../config/secrets/without-secrets.js";
import { type Attachment, wrapFileText } from "../core/attachments.js";
import { type JournalEvent, MAIN, type StepArguments } from "../core/events.js";
import { REDACTED, type Redactor } from "../core/redact.js";
import { fold, getThread } from "../core/state.js";
import type { StoredRun } from "../journal/stored-run.js";
import { type JsonObject, mapStrings, unique } from "../util/json.js";
import { quote } from "../util/words.js";

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*?(-----END [A-Z ]*-----|$)/g;

export interface NewCase {
  id: string;
  agent: string;
  /** The task, the inputs and the old answer. */
  cells: JsonObject;
  /** The content of each input of type `file`. */
  files: { input: string; name: string; bytes: Buffer }[];
  /** What the case lacks of its run. */
  losses: string[];
  /** Why there can be no case. */
  problem?: string;
}

/** A journal lacks the secrets that its run knew. A case goes into a repository, so whatever looks like a key goes too. */
function hideSecrets<Value>(value: Value, redactor: Redactor): Value {
  return mapStrings(value, (text) => {
    const hidden = hideKeys(redactor.text(text)).replace(PRIVATE_KEY, REDACTED);
    return findSecrets(hidden).reduce((rest, secret) => rest.replaceAll(secret, REDACTED), hidden);
  });
}

const isStart = (event: JournalEvent) => event.type === "agent.started" || event.type === "workflow.started";

/** Lists the threads of a step's agent: one for each round and item. `step` may name an inner workflow's, as in `outer/inner`. */
function listStepThreads(events: JournalEvent[], step: string): string[] {
  const threads = unique(events.filter(isStart).map(({ thread }) => thread));
  const steps = new Set(events.flatMap((event) => (event.type === "step.started" ? event.position : [])));
  return threads.filter((thread) => steps.has(thread) && thread.replace(/[@#]\d+/g, "").endsWith(`/${step}`));
}

function readAnswer(run: StoredRun, thread: string, later: JournalEvent | undefined): JsonObject {
  const events = later ? run.events.slice(0, run.events.indexOf(later)) : run.events;
  const { text, output } = thread === MAIN && !later ? run.result : getThread(fold(events), thread);
  return { was_text: text.trim(), was_output: output ?? null };
}

const readBytes = (file: Attachment): Buffer =>
  file.type === "text" ? Buffer.from(file.text) : Buffer.from(file.data, "base64");

function buildCase(run: StoredRun, thread: string, redactor: Redactor): NewCase {
  const own = run.events.filter((event) => event.thread === thread);
  const start = own.find(isStart);
  const [message, later] = own.filter((event) => event.type === "user.message");
  const given: StepArguments = thread === MAIN ? { ...run.start, inputs: run.start.launch.inputs ?? {} } : (start ?? {});
  const attachments = (message?.attachments ?? []).map((file) =>
    file.type === "image" ? file : { ...file, text: hideSecrets(file.text, redactor) },
  );
  const loose = attachments.filter(({ input }) => !input);
  const texts = loose.flatMap((file) => (file.type === "text" ? wrapFileText(file.name, file.text) : []));
  const media = loose.filter(({ type }) => type !== "text");
  const request = hideSecrets({ task: [...texts, message?.text ?? ""].join(""), ...given.inputs }, redactor);
  const usesAgentTask = given.hasOwnTask && !texts.length;
  const answer = hideSecrets(readAnswer(run, thread, later), redactor);
  const named = attachments.flatMap(({ input, ...file }) => (input ? [{ ...file, input }] : []));
  // A PDF's text was redacted, but its bytes cannot be.
  const unsafe = named.find((file) => file.type === "document" && file.text?.includes(REDACTED));
  const hasSecret = JSON.stringify([request, named.filter(({ type }) => type === "text")]).includes(REDACTED);
  const noTask = message || run.start.isWorkflow ? undefined : "It has no task.";
  return {
    id: run.id + thread.slice(MAIN.length),
    agent: start?.agent ?? run.start.agent,
    cells: { ...request, ...(usesAgentTask && { use_agent_task: true }), ...answer },
    files: named.map((file) => ({ input: file.input, name: path.basename(file.name), bytes: readBytes(file) })),
    losses: [
      ...media.map(({ name }) => `The attachment ${quote(name)} is left out: a case gives files only to inputs of type file.`),
      ...(hasSecret ? [`It has ${REDACTED} in place of a secret.`] : []),
      ...(later ? ["It has only the first message of the conversation, and the answer to that."] : []),
      ...(given.inputs ? [] : ["An earlier release ran the step, and did not record its inputs. Add any that its agent needs."]),
    ],
    problem: unsafe ? `${quote(unsafe.name)} holds a secret.` : noTask,
  };
}

/** Builds the case of a run or, with `step`, one for each time that the step's agent ran. */
export function buildCases(run: StoredRun, step: string | undefined, redactor: Redactor): NewCase[] {
  const threads = step === undefined ? [MAIN] : listStepThreads(run.events, step);
  return threads.map((thread) => buildCase(run, thread, redactor));
}
