import type { NotifyConfig } from "../config/agent-config.js";
import type { AgentPolicy } from "../config/agent-policy.js";
import { fillAddress, listNotifySecrets } from "../config/notify.js";
import type { Variables } from "../config/variables.js";
import type { Redactor } from "../core/redact.js";
import { fillText, fillValue, type Scope } from "../expressions/evaluate.js";
import { findExpressions, listVariables } from "../expressions/template.js";
import { checkAddress, sendJson } from "../net/send-json.js";
import { orUndefined } from "../util/errors.js";
import { isObject, type JsonObject, listStrings, mapStrings, mapValues } from "../util/json.js";
import { oneLine } from "../util/plain-text.js";
import { keepEnds } from "../util/truncate.js";
import { formatNotification, type StoppedRun } from "./text.js";

/** A notification may delay the end of a run by 10 seconds. The rest of that time is for loading this code. */
const TIMEOUT_MS = 9000;
/** A request may hold a diff of megabytes, and a chat service would refuse the whole notification for it. */
const MAX_FIELD_BYTES = 10_000;

interface Sender {
  variables: Variables;
  redactor: Redactor;
  policy?: AgentPolicy;
  /** With this, a notification is shown and not sent. */
  isHeld: boolean;
}

function buildPayload(stopped: StoppedRun): JsonObject {
  const { agent, url, result } = stopped;
  const { id, status, waitingFor = [], error, cost } = result;
  const run = mapStrings({ id, agent, status, waitingFor, error, cost, url }, (text) => keepEnds(text, MAX_FIELD_BYTES));
  return { text: formatNotification(stopped), run };
}

function buildScope(config: NotifyConfig, payload: JsonObject, variables: Variables): Scope {
  const references = listStrings(config).flatMap(findExpressions);
  const unset = references.find(({ scope, name, fallback }) => scope === "env" && !variables.get(name) && fallback === undefined);
  if (unset) throw new Error(`${unset.name} is not set.`);
  return { ...payload, env: Object.fromEntries(listVariables(config).map((name) => [name, variables.get(name)])) };
}

/** The errors leave out the address, since it is a secret. */
function requireAddress(url: string, config: NotifyConfig, { variables, policy }: Sender): void {
  const wrong = checkAddress(url);
  if (wrong) throw new Error(`Its address ${wrong}.`);
  if (policy && !orUndefined(() => policy.requireEndpoint(new URL(url)) ?? true))
    throw new Error("Its address is not among the `endpoints` of the policy.");
  variables.refuseRedirect(listVariables(config.url), listNotifySecrets(config));
}

/** A header has one line, and only ASCII arrives as it was sent. */
const toHeaderValue = (text: string): string => oneLine(text).replace(/[^ -~]/gu, "?");

/** Sends an entry of `notify`, or returns its body if it is held back. Throws if it does not arrive. */
export async function sendNotification(config: NotifyConfig, stopped: StoppedRun, sender: Sender): Promise<string | undefined> {
  const { variables, redactor } = sender;
  const url = fillAddress(config.url, variables);
  if (!url) return undefined;
  const payload = buildPayload(redactor.value(stopped));
  const scope = buildScope(config, payload, variables);
  const json = config.json === undefined ? payload : fillValue(config.json, scope);
  if (sender.isHeld) return JSON.stringify(redactor.value(json));
  requireAddress(url, config, sender);
  const headers = mapValues(config.headers, (template) => toHeaderValue(fillText(template, scope)));
  const redact = (text: string): string => redactor.text(text);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await sendJson({ url, headers, json, env: variables.env, signal, redact, isRepeatable: true });
  if (response.problem) throw new Error(response.problem);
  // Feishu reports a refusal with the status 200.
  const { code, msg } = isObject(response.json) ? response.json : ({} as JsonObject);
  if (typeof code === "number" && code >= 1000 && typeof msg === "string")
    throw new Error(`The service answered ${code}: ${msg}`);
  return undefined;
}
