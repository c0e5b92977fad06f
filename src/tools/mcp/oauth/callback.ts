import { randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode, errorMessage, UserError } from "../../../util/errors.js";
import type { OAuthServer } from "./server.js";

const PATH = "/callback";
const PAGE_HEADERS = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };

/** The browser brings the authorization server's answer to a callback. */
export type Callback = Awaited<ReturnType<typeof listenForCallback>>;

/**
 * Listens on a free port of loopback, as RFC 8252 describes. Services that need a fixed port register the address with
 * `localhost`, which a browser may resolve to either family, so odd then listens on both.
 */
export async function listenForCallback({ name, callbackPort }: OAuthServer) {
  const [first, second] = [http.createServer(), http.createServer()];
  const answer = new Promise<URLSearchParams>((resolve) => {
    const receive: http.RequestListener = (request, response) => {
      const [path, ...query] = (request.url ?? "").split("?");
      if (path !== PATH || !query.length) return void response.writeHead(404, PAGE_HEADERS).end();
      response.on("close", () => resolve(new URLSearchParams(query.join("?"))));
      response.writeHead(200, PAGE_HEADERS).end("odd has the answer. Close this page, and see the terminal for the result.\n");
    };
    for (const server of [first, second]) server.on("request", receive);
  });
  const close = (): void => {
    for (const server of [first, second]) server.close().closeAllConnections();
  };
  try {
    await once(first.listen(callbackPort ?? 0, "127.0.0.1"), "listening");
    if (callbackPort) await once(second.listen(callbackPort, "::1"), "listening");
  } catch (error) {
    // A machine without IPv6 needs only the first.
    if (!first.listening || errorCode(error) === "EADDRINUSE") {
      close();
      const fix = `End the program that uses the port, or register another and set mcp.${name}.auth.callback_port.`;
      throw new UserError(`The login to "${name}" cannot listen for its answer: ${errorMessage(error)}.`, fix);
    }
  }
  const host = callbackPort ? `localhost:${callbackPort}` : `127.0.0.1:${(first.address() as AddressInfo).port}`;
  return { url: `http://${host}${PATH}`, state: randomBytes(24).toString("base64url"), answer, close };
}
