// Decides whether a run that has stopped tells anyone. The code that sends is loaded only then.
import { type AgentDefinition, listAgentTree } from "../config/agent-config.js";
import { Variables } from "../config/variables.js";
import { MAIN } from "../core/events.js";
import { failed, INTERRUPTED, type RunResult, TerminatedError } from "../core/result.js";
import { buildResult } from "../core/state.js";
import { errorMessage } from "../util/errors.js";
import type { RuntimeContext } from "./context.js";
import { createRedactor } from "./guards/secrets.js";
import type { PreparedAgent } from "./prepare.js";
import { getRunUrl } from "./run-url.js";

interface Stop {
  result: RunResult;
  /** The reason of this signal says whether SIGTERM interrupted the run. */
  signal?: AbortSignal;
  /** Whether there is a journal. */
  isRecorded?: boolean;
  /** A run that could not be prepared has only the name of its file of variables. */
  prepared?: PreparedAgent;
  envFile?: string;
}

/** Sends the notifications that the top file wants for this stop, all at once. A failure is only a warning. */
export async function notify(top: AgentDefinition, runtime: RuntimeContext, stop: Stop): Promise<void> {
  const { result, signal, isRecorded = false, prepared, envFile } = stop;
  if (runtime.neverWaits || runtime.conversation || runtime.sending === "never") return;
  const status = result.status === "interrupted" && signal?.reason instanceof TerminatedError ? "failed" : result.status;
  const due = [...top.config.notify.entries()].filter(([, { when }]) => when.some((each) => each === status));
  if (!due.length) return;

  const { env, cwd } = runtime;
  const variables = prepared?.variables ?? (await Variables.load(env, cwd, envFile).catch(() => Variables.of(env)));
  const configs = listAgentTree(top).map(({ config }) => config);
  const redactor = prepared?.redactor ?? createRedactor(configs, variables);
  const sender = { variables, redactor, policy: await runtime.loadPolicy?.(), isHeld: runtime.sending === "held" };
  // A run without a journal has no page of its own.
  const url = getRunUrl(result.id, isRecorded ? env : { ...env, ODD_URL: undefined });
  const { sendNotification } = await import("../notifications/send.js");
  const warnings = due.map(([index, config]) =>
    sendNotification(config, { agent: top.config.name, result, url, isRecorded }, sender).then(
      (body) => body && `The notification notify[${index}] was held back by --no-send. It would post: ${body}`,
      (error) => `The notification notify[${index}] failed. ${redactor.text(errorMessage(error))}`,
    ),
  );
  for (const message of (await Promise.all(warnings)).filter((warning) => warning !== undefined)) {
    if (runtime.warn) runtime.warn(message);
    else runtime.onEvent?.({ type: "warning", message, thread: MAIN, at: Date.now() });
  }
}

/** Reports a valid file whose run cannot start or continue. */
export function notifyOfFailedStart(
  top: AgentDefinition,
  runtime: RuntimeContext,
  { id, error, ...stop }: { id: string; error: unknown } & Omit<Stop, "result">,
): Promise<void> {
  const result = buildResult(id, stop.signal?.aborted ? INTERRUPTED : failed("config", errorMessage(error)));
  return notify(top, runtime, { ...stop, result });
}
