import { PassThrough } from "node:stream";
import { ECHO } from "../catalog/vendors.js";
import { type AssistantMessage, failedReply } from "../core/messages.js";
import type { CallOptions, Context, Delta } from "../core/model.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { KeyError, resolveEndpoint } from "./locate.js";
import { reportWhole } from "./protocols/adapter.js";
import { callProvider, echo, type ModelRef } from "./provider.js";
import { Connection } from "./transport/connection.js";

export type StreamPiece = Delta | { type: "done"; message: AssistantMessage };

const IDLE_TIMEOUT_MS = 600_000;

export async function complete(
  model: ModelRef,
  context: Context,
  call: CallOptions,
  env: Environment,
): Promise<AssistantMessage> {
  const { provider, id, api, baseUrl, apiKey } = model;
  if (typeof provider !== "string") return callProvider(provider, model, context, call);
  if (provider.toLowerCase() === ECHO) return callProvider(echo, model, context, call);
  try {
    const variables = {
      get: (name: string) => env[name] || undefined,
      describeFix: () => "Export it, or give the model an apiKey.",
    };
    const location = resolveEndpoint({ provider, api, baseUrl, apiKey, id }, variables, env);
    return await new Connection({ ...location, id, idleTimeoutMs: IDLE_TIMEOUT_MS }).complete(context, call);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return failedReply({ kind: error instanceof KeyError ? "auth" : "provider", message: error.message });
  }
}

/** Leaving the loop early ends the request. */
export async function* stream(
  model: ModelRef,
  context: Context,
  call: CallOptions,
  env: Environment,
): AsyncIterable<StreamPiece> {
  const left = new AbortController();
  const pieces = new PassThrough({ objectMode: true });
  let hasPieces = false;
  const onDelta = (piece: Delta): void => {
    hasPieces = true;
    if (pieces.writable) pieces.write(piece);
  };
  const signal = call.signal ? AbortSignal.any([left.signal, call.signal]) : left.signal;
  complete(model, context, { signal, onDelta }, env)
    .then((message) => {
      // A provider in code need not send pieces.
      if (!hasPieces) reportWhole({ content: message.content, onDelta });
      pieces.end({ type: "done", message });
    })
    .catch((error: Error) => pieces.destroy(error));
  try {
    yield* pieces;
  } finally {
    left.abort();
  }
}
