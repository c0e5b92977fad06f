import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { HostRefused } from "../../net/egress.js";
import { covers, toEndpoint } from "../../net/hosts.js";
import type { HttpRequest } from "../../net/http.js";

/** Whether a header, in lower case, is about one connection, and so ends at a proxy. */
export const isHopByHop = (name: string): boolean =>
  /^(host|connection|keep-alive|proxy-.*|te|upgrade|transfer-encoding)$/.test(name);

export const listEndToEndHeaders = ({ headers }: IncomingMessage): OutgoingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !isHopByHop(name)));

/** A command's request as the proxy sends it on. It is aborted when the command stops waiting. */
export function copyRequest(request: IncomingMessage, response: ServerResponse): Omit<HttpRequest, "url" | "env"> {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const isChunked = request.headers["transfer-encoding"] !== undefined;
  // Node would send the body of a GET or DELETE without framing, and the host would read it as the next request.
  const headers = { ...listEndToEndHeaders(request), ...(isChunked && { "transfer-encoding": "chunked" }) };
  const hasBody = isChunked || Number(request.headers["content-length"]) > 0;
  return { method: request.method, headers, body: hasBody ? request : undefined, signal: gone.signal };
}

/** The address of a request inside a decrypted tunnel. One server may serve many sites, so its Host must be the tunnel's. */
export function locateInTunnel({ url: target = "", headers }: IncomingMessage, tunnel: URL): URL {
  const origin = `https://${headers.host ?? tunnel.host}`;
  const named = URL.canParse(origin) && target.startsWith("/") ? new URL(origin) : undefined;
  if (!named || !covers(toEndpoint(tunnel), toEndpoint(named)))
    throw new HostRefused(`The sandbox refused a request to ${tunnel.host} that names another host.`);
  return new URL(named.origin + target);
}
