import { randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";

const PATH = "/callback";
const PAGE_HEADERS = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };

/** Where the browser brings the authorization server's answer. */
export interface Callback {
  url: string;
  state: string;
  answer: Promise<URLSearchParams>;
  close(): void;
}

/** Listens on a free port of loopback, as RFC 8252 describes. */
export async function listenForCallback(): Promise<Callback> {
  const server = http.createServer();
  const answer = new Promise<URLSearchParams>((resolve) => {
    server.on("request", (request, response) => {
      const [path, ...query] = (request.url ?? "").split("?");
      if (path !== PATH || !query.length) return void response.writeHead(404, PAGE_HEADERS).end();
      response.on("close", () => resolve(new URLSearchParams(query.join("?"))));
      response.writeHead(200, PAGE_HEADERS).end("odd has the answer. Close this page, and see the terminal for the result.\n");
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${PATH}`,
    state: randomBytes(24).toString("base64url"),
    answer,
    close: () => server.close().closeAllConnections(),
  };
}
