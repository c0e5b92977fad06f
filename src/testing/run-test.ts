import fs from "node:fs";
import path from "node:path";
import { isWorkflow, withConfig, withoutServers } from "../config/agent-config.js";
import type { Suite, TestCase } from "../config/suites/test-file.js";
import { Variables } from "../config/variables.js";
import { addCost } from "../core/cost.js";
import { getCharge, type Journal, type RunEvent, type RunSettings } from "../core/events.js";
import { resolveFileInputs } from "../runtime/attachments/file-inputs.js";
import type { RuntimeContext } from "../runtime/context.js";
import { listSecretVariables, refuseEffects } from "../runtime/guards/effects.js";
import { WriteCopies } from "../runtime/guards/write-copies.js";
import { type PreparedAgent, prepareAgent } from "../runtime/prepare.js";
import { Session } from "../runtime/session.js";
import { runToEnd } from "../runtime/start.js";
import { TemporaryFolder } from "../sandbox/temporary-folder.js";
import { onAbort } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { relativePath } from "../util/files.js";
import { unique } from "../util/json.js";
import { count } from "../util/words.js";
import { checkExpectations, checkStepStatuses } from "./expectations.js";
import { buildRecording, Placeholders, readRecording, recordingFile, writeRecording } from "./recording.js";
import { describeStaleness, Replay } from "./replay.js";
import { fillRoot, prepareScripts } from "./scratch-root.js";
import { Script } from "./script.js";
import { isGivenByTest } from "./step-recording.js";
import { TestSteps } from "./steps.js";

export interface TestOptions extends Pick<RunSettings, "isolation" | "envFile"> {
  mode?: "record" | "live";
  allowsEffects: boolean;
}

export interface TestResult {
  file: string;
  name: string;
  /** Where the replies of the test came from. */
  source: "scripted" | "replayed" | "recorded" | "live";
  failures: string[];
  ms: number;
  /** The cost in USD of a test that called the provider. It is null if a price is unknown. */
  cost?: number | null;
}

/** One run of a test. */
interface TestRun extends TestOptions, Pick<TestResult, "source"> {
  suite: Suite;
  test: TestCase;
  /** Whether the replies come from a script or a recording. */
  isPlayed: boolean;
  root: string;
  runtime: RuntimeContext;
  events: RunEvent[];
}

/** What hosts get in place of a credential. */
const DUMMY_CREDENTIAL = "odd-test-credential";
/** A test's run is thrown away with its root, so there is nothing to resume. */
const NO_JOURNAL: Journal = { append() {}, close() {} };
/** The id is the same in every test, since `run.id` may be part of a task that a recording holds. */
const RUN_ID = "test";
/** These errors say nothing about the agent, so such a run must not replace a good recording. */
const EXTERNAL_ERROR_KINDS = ["auth", "quota", "rate", "overflow", "model", "network", "provider", "interrupted", "config"];

/** A test with `steps` and no recording is scripted, since it may never reach the agent steps that it leaves open. */
function getSource(suite: Suite, test: TestCase, mode: TestOptions["mode"]): TestResult["source"] {
  if (mode === "live") return "live";
  if (test.replies) return "scripted";
  if (mode === "record") return "recorded";
  return test.steps && !fs.existsSync(recordingFile(suite.file, test.name)) ? "scripted" : "replayed";
}

/** A test whose replies are played starts no server, and needs no secret. */
async function prepareTest(run: TestRun, settings: RunSettings, runtime: RuntimeContext): Promise<PreparedAgent> {
  const { suite, test, isPlayed, allowsEffects } = run;
  const variables = await Variables.load(runtime.env, runtime.cwd, settings.envFile);
  const agent = isPlayed ? withoutServers(suite.agent) : suite.agent;
  const hasScripts = Boolean(test.setup?.length || test.expect.run?.length);
  if (!allowsEffects) refuseEffects(agent, { settings, hasScripts, variables: isPlayed ? undefined : variables });
  if (!isPlayed) return prepareAgent(agent, settings, runtime);

  const { sandbox } = agent.config;
  const withheld = allowsEffects ? [] : listSecretVariables(suite.agent, variables);
  const replaced = Object.keys(sandbox.credentials).filter((name) => !allowsEffects || !variables.get(name));
  const env = { ...runtime.env, ...Object.fromEntries(replaced.map((name) => [name, DUMMY_CREDENTIAL])) };
  const passed = sandbox.env.filter((name) => !withheld.includes(name));
  return prepareAgent(withConfig(agent, { sandbox: { ...sandbox, env: passed } }), settings, { ...runtime, env });
}

async function runAndCheck(run: TestRun, signal: AbortSignal): Promise<string[]> {
  const { suite, test, source, isPlayed, root, runtime, events, isolation, envFile } = run;
  const { agent } = suite;
  const file = recordingFile(suite.file, test.name);
  const placeholders = new Placeholders(agent, suite.file, root);
  const recording = source === "replayed" ? readRecording(file, relativePath(runtime.cwd, file)) : undefined;
  if (typeof recording === "string") return [recording];
  // An agent's inputs show in its prompt and its task, but a workflow's may show in neither.
  const workflowInputs = isWorkflow(agent) ? test.inputs : undefined;
  const changedInputs = recording ? describeStaleness("an input", recording.inputs, workflowInputs) : [];
  if (changedInputs.length) return changedInputs;
  const replay = recording && new Replay(recording, agent, placeholders, test.steps);
  const hasStepReplies = source !== "live" && Object.values(test.steps ?? {}).some(({ replies }) => replies);
  const script = replay?.script ?? (isPlayed || hasStepReplies ? new Script(test.replies ?? [], test.steps) : undefined);
  const isGiven = (thread: string): boolean => isGivenByTest(thread, test.steps);
  const steps = new TestSteps(test.steps, source === "scripted" || hasStepReplies);

  const differences: string[] = [];
  const stop = new AbortController();
  const onEvent = (event: RunEvent): void => {
    events.push(event);
    runtime.onEvent?.(event);
    steps.onProgress();
    // The replies that follow were written for another run.
    if (differences.push(...(replay?.differences(event) ?? []))) stop.abort();
  };
  const testRuntime: RuntimeContext = {
    ...runtime,
    ...(isPlayed ? script?.connect(agent) : script && { provideTools: script.shareTools }),
    stepRunner: steps.run,
    onEvent,
    neverWaits: true,
    sending: "never",
    checkpoints: "never",
  };
  const inputs = resolveFileInputs(agent.config, test.inputs ?? {}, { ...runtime, cwd: path.dirname(suite.file) });
  const copy = { folder: root, replaces: [agent.config.sandbox.root] };
  const settings: RunSettings = { task: test.task, inputs, copy, isolation, envFile, unattended: "refuse" };
  const connected = await prepareTest(run, settings, testRuntime);
  const prepared = script && !isPlayed ? script.shareModels(connected, isGiven) : connected;

  fillRoot(root, test, prepared.variables.file);
  const setupFailures = await prepareScripts("setup", test.setup ?? [], prepared, settings, runtime)(signal);
  if (setupFailures.length) return setupFailures;
  const runScripts = prepareScripts("run", test.expect.run ?? [], prepared, settings, runtime);
  const session = await Session.open(prepared, settings, testRuntime, { id: RUN_ID, writer: NO_JOURNAL, past: [] }, signal);
  const stopListening = onAbort(signal, () => stop.abort());
  const result = await runToEnd(session, undefined, stop.signal).finally(stopListening);
  signal.throwIfAborted();
  if (differences.length) return unique(differences);

  if (script?.problems.length) {
    // Replies most often run out because odd rejected the model's answer.
    const last = events.findLast(({ type }) => type === "review.failed" || type === "model.replied");
    if (last?.type === "review.failed") script.problems.push(`The model had been told: ${last.feedback}`);
    if (source === "scripted" && !test.replies)
      script.problems.push("To record the agent steps that have no replies, run `odd test --record`.");
    return script.problems;
  }
  if (source === "recorded") {
    if (EXTERNAL_ERROR_KINDS.includes(result.error?.kind ?? "")) return [`Nothing was recorded: ${result.error?.message}`];
    const live = events.filter(({ thread }) => !isGiven(thread));
    writeRecording(file, placeholders.insert({ ...buildRecording(agent, live), inputs: workflowInputs }));
  }
  const unused = script?.unusedReplies;
  return [
    ...(unused ? [`The run ended (${result.status}) with ${count(unused, "reply", "replies")} left over.`] : []),
    ...checkExpectations(test.expect, result, events, root),
    ...checkStepStatuses(test.expect.steps ?? {}, isWorkflow(agent) ? agent.config.steps : [], events),
    ...(await runScripts(signal)),
  ];
}

/** Runs one test in a scratch root. Rejects if it cannot start at all, as without a key or without isolation. */
export async function runTest(
  suite: Suite,
  test: TestCase,
  options: TestOptions,
  runtime: RuntimeContext,
  signal: AbortSignal,
): Promise<TestResult> {
  const startedAt = performance.now();
  const root = new TemporaryFolder(runtime.env, "odd-test-", runtime.store.locksFolder);
  const writeCopies = options.allowsEffects ? undefined : new WriteCopies(runtime.env, runtime.store.locksFolder);
  const file = relativePath(runtime.cwd, suite.file);
  const source = getSource(suite, test, options.mode);
  const isPlayed = source === "scripted" || source === "replayed";
  const events: RunEvent[] = [];
  try {
    const run = { ...options, suite, test, source, isPlayed, events, root: root.path, runtime: { ...runtime, writeCopies } };
    const failures = await runAndCheck(run, signal);
    const charges = events.flatMap((event) => getCharge(event) ?? []);
    const cost = isPlayed ? undefined : charges.map((charge) => charge.cost).reduce(addCost, 0);
    return { file, name: test.name, source, failures, ms: Math.round(performance.now() - startedAt), cost };
  } catch (error) {
    throw error instanceof UserError ? new UserError(`The test "${test.name}" in ${file} cannot run.`, error.message) : error;
  } finally {
    root.remove();
    writeCopies?.remove();
  }
}
