import { once } from "node:events";
import net from "node:net";
import type { Duplex } from "node:stream";
import type { Route } from "./egress.js";
import { toEndpoint } from "./hosts.js";
import { loadHttpModule } from "./http.js";
import { findProxy } from "./proxies.js";

/** Connects to the address's host and port, through the user's proxy if there is one. */
export async function openTunnel(url: URL, { lookup, env }: Route): Promise<Duplex> {
  const proxy = findProxy(url, env);
  if (!proxy) {
    const socket = net.connect({ ...toEndpoint(url), lookup, allowHalfOpen: true, noDelay: true });
    await once(socket, "connect");
    return socket;
  }
  const { request } = await loadHttpModule(proxy.href);
  const target = `${url.hostname}:${toEndpoint(url).port}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { host: target, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) };
  const outgoing = request(proxy.origin, { method: "CONNECT", path: target, headers, agent: false });
  const [{ statusCode }, socket, head] = await once(outgoing.end(), "connect");
  socket.unshift(head);
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`your proxy answered ${statusCode}`);
}
