import { once } from "node:events";
import http from "node:http";
import { type Duplex, pipeline } from "node:stream";
import { HostRefused, type Route, resolveNetworkRoute } from "../../net/egress.js";
import { plainHost } from "../../net/hosts.js";
import { describeNetworkError, send } from "../../net/http.js";
import { splice } from "../../net/splice.js";
import { openTunnel } from "../../net/tunnel.js";
import type { Environment } from "../../util/environment.js";
import { UserError } from "../../util/errors.js";
import type { Interceptor } from "../credentials/interceptor.js";
import { copyRequest, listEndToEndHeaders, locateInTunnel } from "./forwarding.js";

/** Node silently truncates a longer socket path. */
const MAX_SOCKET_PATH = 103;
const MAX_FAILURES = 5;
const TLS_HANDSHAKE = 0x16;
const CONNECTED = "HTTP/1.1 200 OK\r\n\r\n";

/** The only way out of a sandbox that has a list of hosts. It runs outside, and listens on a Unix socket. */
export class HostProxy {
  readonly #failures = new Set<string>();
  readonly #sockets = new Set<Duplex>();
  /** The connections that this proxy decrypts, and the host that each was opened to. */
  readonly #decrypted = new WeakMap<Duplex, URL>();
  readonly #server = http.createServer({ requestTimeout: 0 });

  constructor(
    private readonly listHosts: () => readonly string[],
    private readonly env: Environment,
    private readonly interceptor?: Interceptor,
  ) {
    // A connection that cannot be accepted, as when no descriptor is left, must not end the run.
    this.#server.on("error", () => {}).on("connection", (socket) => this.#track(socket));
    this.#server.on("request", (request, response) => {
      this.#forward(request, response).catch((error: unknown) => {
        const [status, text] = this.#answerTo(error, request);
        response.writeHead(status, { "content-type": "text/plain" }).end(text);
      });
    });
    this.#server.on("connect", (request, client, head) => {
      this.#tunnel(request, client, head).catch((error: unknown) => {
        const [status, text] = this.#answerTo(error, request);
        const reason = text.replace(/[^ -~]/g, "");
        client.end(`HTTP/1.1 ${status} ${reason}\r\ncontent-length: ${Buffer.byteLength(text)}\r\n\r\n${text}`);
      });
    });
  }

  async listen(socket: string): Promise<void> {
    if (Buffer.byteLength(socket) > MAX_SOCKET_PATH)
      throw new UserError(`${socket} is too long a path for the proxy's socket.`, "Set TMPDIR to a shorter one.");
    await once(this.#server.listen(socket), "listening");
  }

  /** Returns the refusals and failures since the last call. Most programs do not show a proxy's answer. */
  takeFailures(): string[] {
    const failures = [...this.#failures];
    this.#failures.clear();
    return failures;
  }

  close(): void {
    this.#server.close();
    this.interceptor?.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const tunnel = this.#decrypted.get(request.socket);
    const url = tunnel ? locateInTunnel(request, tunnel) : new URL(request.url ?? "");
    const route = resolveNetworkRoute(url, this.listHosts(), this.env);
    if (this.interceptor?.handles(url)) return this.interceptor.forward(url, route, request, response);
    const answer = await send({ url, ...copyRequest(request, response), ...route });
    pipeline(answer, response.writeHead(answer.statusCode ?? 502, listEndToEndHeaders(answer)), () => {});
  }

  async #tunnel(request: http.IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const url = new URL(`https://${request.url}`);
    const route = resolveNetworkRoute(url, this.listHosts(), this.env);
    client.unshift(head);
    if (this.interceptor?.handles(url)) {
      client.write(CONNECTED);
      return this.#intercept(this.interceptor, url, route, client).catch((error: unknown) => {
        this.#answerTo(error, request);
        client.destroy();
      });
    }
    const server = this.#track(await openTunnel(url, route));
    client.write(CONNECTED);
    splice(client, server);
  }

  /** Ends TLS, and serves the requests inside as any others. Another protocol, such as SSH, passes through unchanged. */
  async #intercept(interceptor: Interceptor, url: URL, route: Route, client: Duplex): Promise<void> {
    await once(client, "readable");
    const first: Buffer | null = client.read();
    if (!first) return void client.destroy();
    client.unshift(first);
    if (first[0] !== TLS_HANDSHAKE) return splice(client, this.#track(await openTunnel(url, route)));
    const decrypted = await interceptor.decrypt(client, plainHost(url.hostname));
    this.#decrypted.set(decrypted, url);
    this.#server.emit("connection", decrypted);
  }

  #track(socket: Duplex): Duplex {
    this.#sockets.add(socket);
    return socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
  }

  #answerTo(error: unknown, { url = "", socket }: http.IncomingMessage): [status: number, text: string] {
    const isRefused = error instanceof HostRefused;
    const host = this.#decrypted.get(socket)?.host ?? (url.includes("://") && URL.canParse(url) ? new URL(url).host : url);
    const text = isRefused ? error.message : `${host} could not be reached: ${describeNetworkError(error)}.`;
    if (this.#failures.size < MAX_FAILURES) this.#failures.add(text);
    return [isRefused ? 403 : 502, `${text}\n`];
  }
}
