// The listener of `odd serve --http` and `odd ui`.
import { once } from "node:events";
import http, { type IncomingMessage, type RequestListener } from "node:http";
import { type AddressInfo, isIP } from "node:net";
import { isLoopback, plainHost } from "../net/hosts.js";
import { pause } from "../util/async.js";
import { errorMessage, orUndefined, UserError } from "../util/errors.js";
import type { HttpSettings } from "./http-settings.js";

/** At shutdown, clients have this long to read their last answers. */
const DRAIN_TIMEOUT_MS = 1000;

export class HttpServer {
  readonly #server = http.createServer();
  readonly #responses = new Set<Promise<void>>();
  /** The port is known once the server listens. */
  port = 0;

  private constructor(private readonly host: string) {}

  /** Call `serve` before anything is awaited, so that no request goes unanswered. */
  static async listen({ host, port }: HttpSettings, warn: (message: string) => void): Promise<HttpServer> {
    const self = new HttpServer(host);
    try {
      await once(self.#server.listen(port, host), "listening");
    } catch (error) {
      throw new UserError(`Cannot serve over HTTP: ${errorMessage(error)}.`, "Give another host or port; 0 picks a free port.");
    }
    const bound = self.#server.address() as AddressInfo;
    self.port = bound.port;
    self.#server.on("error", (error) => warn(error.message));
    if (!isLoopback(bound.address))
      warn("This server has no TLS, so the token, tasks and answers cross the network unencrypted. Put an HTTPS proxy in front.");
    return self;
  }

  get origin(): string {
    return this.#formatOrigin(this.host);
  }

  serve(answer: RequestListener): void {
    this.#server.on("request", (request, response) => {
      const closed = new Promise<void>((resolve) => response.once("close", resolve));
      this.#responses.add(closed);
      void closed.then(() => this.#responses.delete(closed));
      answer(request, response);
    });
  }

  /**
   * Whether a page of another site sent the request. After DNS rebinding the `Host` header names that site too, so it
   * counts only if it is an IP address.
   */
  isFromOtherOrigin({ headers: { origin, host } }: IncomingMessage): boolean {
    if (origin === undefined) return false;
    if (origin === `http://${host}` && isIP(plainHost(orUndefined(() => new URL(origin).hostname) ?? ""))) return false;
    return ![this.host, "localhost", "127.0.0.1", "::1"].some((own) => new URL(this.#formatOrigin(own)).origin === origin);
  }

  /** Takes no more connections, ends the runs with `stopRuns`, lets their clients learn of that, and closes every connection. */
  async close(stopRuns: () => Promise<unknown>): Promise<void> {
    this.#server.close();
    await stopRuns();
    await Promise.race([Promise.all(this.#responses), pause(DRAIN_TIMEOUT_MS)]);
    this.#server.closeAllConnections();
  }

  #formatOrigin(host: string): string {
    return `http://${host.includes(":") ? `[${host}]` : host}:${this.port}`;
  }
}
