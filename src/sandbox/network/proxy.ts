import http from "node:http";
import { type Duplex, pipeline } from "node:stream";
import { HostRefused, resolveNetworkRoute } from "../../net/egress.js";
import { describeNetworkError, send } from "../../net/http.js";
import { splice } from "../../net/splice.js";
import { openTunnel } from "../../net/tunnel.js";
import type { Environment } from "../../util/environment.js";
import { UserError } from "../../util/errors.js";

/** Node cuts a longer one short, silently. */
const MAX_SOCKET_PATH = 103;
const MAX_FAILURES = 5;
const HOP_BY_HOP = /^(host|connection|keep-alive|proxy-.*|te|upgrade|transfer-encoding)$/;

const passedOn = (headers: http.IncomingHttpHeaders): http.OutgoingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));

/** The only way out of a sandbox that has a list of hosts. It runs outside, and listens on a Unix socket. */
export class HostProxy {
  readonly #failures = new Set<string>();
  readonly #sockets = new Set<Duplex>();
  readonly #server = http.createServer({ requestTimeout: 0 });

  constructor(
    private readonly hosts: readonly string[],
    private readonly env: Environment,
  ) {
    this.#server.on("connection", (socket) => this.#track(socket));
    this.#server.on("request", (request, response) => {
      this.#forward(request, response).catch((error: unknown) => {
        const [status, text] = this.#answerTo(error, request);
        response.writeHead(status, { "content-type": "text/plain" }).end(text);
      });
    });
    this.#server.on("connect", (request, client, head) => {
      this.#tunnel(request, client, head).catch((error: unknown) => {
        const [status, text] = this.#answerTo(error, request);
        client.end(
          `HTTP/1.1 ${status} ${text.replace(/[^ -~]/g, "")}\r\ncontent-length: ${Buffer.byteLength(text)}\r\n\r\n${text}`,
        );
      });
    });
  }

  listen(socket: string): Promise<void> {
    if (Buffer.byteLength(socket) > MAX_SOCKET_PATH) {
      throw new UserError(`${socket} is too long a path for the proxy's socket.`, "Set TMPDIR to a shorter one.");
    }
    return new Promise((resolve, reject) => this.#server.once("error", reject).listen(socket, resolve));
  }

  /** What was refused or out of reach since this was last asked. Most programs do not show a proxy's answer. */
  takeFailures(): string[] {
    const failures = [...this.#failures];
    this.#failures.clear();
    return failures;
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const url = new URL(request.url ?? "");
    const route = resolveNetworkRoute(url, this.hosts, this.env);
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const headers = passedOn(request.headers);
    const answer = await send({ url, method: request.method, headers, body: request, signal: gone.signal, ...route });
    pipeline(answer, response.writeHead(answer.statusCode ?? 502, passedOn(answer.headers)), () => {});
  }

  async #tunnel(request: http.IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const url = new URL(`https://${request.url}`);
    const server = this.#track(await openTunnel(url, resolveNetworkRoute(url, this.hosts, this.env)));
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    server.write(head);
    splice(client, server);
  }

  #track(socket: Duplex): Duplex {
    this.#sockets.add(socket);
    return socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
  }

  #answerTo(error: unknown, { url = "" }: http.IncomingMessage): [status: number, text: string] {
    const isRefused = error instanceof HostRefused;
    const host = url.includes("://") && URL.canParse(url) ? new URL(url).host : url;
    const text = isRefused ? error.message : `${host} could not be reached: ${describeNetworkError(error)}.`;
    if (this.#failures.size < MAX_FAILURES) this.#failures.add(text);
    return [isRefused ? 403 : 502, `${text}\n`];
  }
}
