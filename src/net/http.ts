import type { Agent, ClientRequest, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { LookupFunction } from "node:net";
import { Readable } from "node:stream";
import type { ConnectionOptions } from "node:tls";
import { onAbort } from "../util/async.js";
import type { Environment } from "../util/environment.js";
import { errorCode } from "../util/errors.js";
import { findProxy, proxyAgent } from "./proxies.js";

export interface HttpRequest {
  url: URL;
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: string | Uint8Array | Readable;
  signal?: AbortSignal;
  /** Where the proxy settings come from. */
  env: Environment;
  /** Resolves and checks the host's name. The request then gets a connection of its own. */
  lookup?: LookupFunction;
  /** A request that must not arrive twice needs this, since one on a kept connection is repeated if that has gone stale. */
  needsNewConnection?: boolean;
  /** The certificates to trust, and an HTTP agent that keeps direct connections for reuse in spite of `lookup`. */
  tls?: Pick<ConnectionOptions, "secureContext" | "rejectUnauthorized"> & { agent: Agent };
}

/** Loads Node's module for an address. In the bundle, `import()` would copy all of its exports for each request. */
export async function loadHttpModule(address: string): Promise<Pick<typeof import("node:http"), "request">> {
  return address.startsWith("https:") ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
}

/**
 * Sends one request over `node:http`, which starts far quicker than the global `fetch` and does not delay the exit.
 * Redirects are the caller's to follow. An abort destroys the response too.
 */
export async function send(request: HttpRequest): Promise<IncomingMessage> {
  const { url, method, headers, body, signal, lookup, needsNewConnection } = request;
  const { request: open } = await loadHttpModule(url.href);
  const proxy = findProxy(url, request.env);
  const direct = request.tls?.agent ?? (lookup || needsNewConnection ? false : undefined);
  const agent = proxy ? await proxyAgent(url, proxy, !needsNewConnection) : direct;

  const outgoing = open(url, { ...request.tls, method, headers, agent, lookup: proxy ? undefined : lookup });
  const response = waitForResponse(outgoing, signal);
  if (body instanceof Readable) body.pipe(outgoing);
  else outgoing.end(body);
  try {
    return await response;
  } catch (error) {
    // The server closed a kept-alive socket just as it was picked up, so it never saw this request.
    const isStale = outgoing.reusedSocket && ["ECONNRESET", "EPIPE"].includes(errorCode(error) ?? "");
    if (isStale && !signal?.aborted && !(body instanceof Readable)) return send(request);
    throw error;
  }
}

/** This is separate from `send`, so that these long-lived listeners do not keep each request's body in memory. */
function waitForResponse(outgoing: ClientRequest, signal: AbortSignal | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    outgoing.on("response", resolve).on("error", reject);
    const stopListening = onAbort(signal, () => {
      reject(signal?.reason);
      outgoing.destroy();
    });
    outgoing.on("close", stopListening);
  });
}

/** Reads a stream up to `maxBytes` bytes, and drops the rest. */
export async function readBody(stream: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    size += chunk.length;
    if (size >= maxBytes) break;
  }
  return Buffer.concat(chunks, Math.min(size, maxBytes));
}

/** Node reports a name with several addresses, all refusing, as an error without a message. */
export function describeNetworkError(error: unknown): string {
  const first = error instanceof AggregateError ? error.errors[0] : error;
  return (first instanceof Error && first.message) || errorCode(error) || String(error);
}

/** Returns the milliseconds that a `Retry-After` header asks for. Its value is a number of seconds or a date. */
export function parseRetryAfter(value: string): number | undefined {
  const ms = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
