// Decides who may use the API and the page.
import { createHmac } from "node:crypto";
import { getCookie, setCookie } from "hono/cookie";
import type { HttpServer } from "../http-server.js";
import { isSameToken, readBearerToken } from "../http-settings.js";
import { ApiError } from "./api-error.js";
import type { RequestContext } from "./read-request.js";

const COOKIE_SECONDS = 30 * 24 * 3600;

export class Access {
  /** Browsers share cookies between the ports of a host, so each server has a name of its own. */
  readonly #cookieName: string;
  /** The cookie does not reveal the token, and stops working when the token changes. */
  readonly #cookieValue: string;

  /** `publicUrl` is `ODD_URL`, the address under which a proxy offers this server. `singleUseToken` logs in one browser. */
  constructor(
    private readonly token: string,
    private readonly server: HttpServer,
    private readonly publicUrl?: URL,
    private singleUseToken?: string,
  ) {
    this.#cookieName = `odd-${server.port}`;
    this.#cookieValue = createHmac("sha256", token).update("cookie").digest("hex");
  }

  requireOwnOrigin({ req, env }: RequestContext): void {
    if (!this.server.isFromOtherOrigin(env.incoming) || req.header("origin") === this.publicUrl?.origin) return;
    const fix = "If it is this server's own, set ODD_URL to it.";
    throw new ApiError("forbidden", "Requests from another origin are refused.", fix);
  }

  isAllowed(context: RequestContext): boolean {
    const bearer = readBearerToken(context.req.header("authorization"));
    return isSameToken(bearer, this.token) || isSameToken(getCookie(context, this.#cookieName), this.#cookieValue);
  }

  /** Sets the cookie if the token is right, and says whether it was. */
  logIn(context: RequestContext, token: string): boolean {
    if (this.singleUseToken && isSameToken(token, this.singleUseToken)) this.singleUseToken = undefined;
    else if (!isSameToken(token.trim(), this.token)) return false;
    // A browser that reaches the server without the proxy would drop a secure cookie.
    const origin = context.req.header("origin") ?? `https://${context.req.header("host")}`;
    const secure = origin.startsWith("https:") && origin === this.publicUrl?.origin;
    setCookie(context, this.#cookieName, this.#cookieValue, { httpOnly: true, sameSite: "Lax", secure, maxAge: COOKIE_SECONDS });
    return true;
  }
}
