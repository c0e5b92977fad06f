import type { Agent } from "node:http";
import { BlockList, isIPv6 } from "node:net";
import type { Environment } from "../util/environment.js";
import { orUndefined, UserError } from "../util/errors.js";
import { parseHostRule, toEndpoint } from "./hosts.js";

export const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]);

/** `range` is a CIDR block such as `10.0.0.0/8`. A name is never resolved to see whether it falls in one. */
export function isInRange(host: string, range: string): boolean {
  const [address = "", bits] = range.split("/");
  const list = new BlockList();
  orUndefined(() => list.addSubnet(address, Number(bits), isIPv6(address) ? "ipv6" : "ipv4"));
  return list.check(host, isIPv6(host) ? "ipv6" : "ipv4");
}

function isExempt(url: URL, noProxy: string): boolean {
  const { host, port } = toEndpoint(url);
  return noProxy.split(/[\s,]+/).some((entry) => {
    if (entry === "*") return true;
    if (/\/\d+$/.test(entry)) return isInRange(host, entry);
    const rule = parseHostRule(entry.replace(/^\*?\./, ""));
    if (!rule.host || (rule.port && rule.port !== port)) return false;
    return host === rule.host || host.endsWith(`.${rule.host}`);
  });
}

/** The user's proxy for this address, if there is one. */
export function findProxy(url: URL, env: Environment): URL | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = env[name.toLowerCase()] || env[name];
  if (!value || isExempt(url, env.no_proxy || env.NO_PROXY || "")) return undefined;
  const address = value.includes("://") ? value : `http://${value}`;
  if (URL.canParse(address) && /^https?:/i.test(address)) return new URL(address);
  const fix = "Set it to one such as http://proxy.example.com:3128, or unset it.";
  throw new UserError(`${name} is not the address of an HTTP proxy.`, fix);
}

const agents = new Map<string, Agent>();

export async function proxyAgent(url: URL, proxy: URL, keepAlive = true): Promise<Agent> {
  const key = url.protocol + proxy.href + keepAlive;
  const ProxyAgent =
    url.protocol === "https:"
      ? (await import("https-proxy-agent")).HttpsProxyAgent
      : (await import("http-proxy-agent")).HttpProxyAgent;
  const agent = agents.get(key) ?? new ProxyAgent(proxy, { keepAlive });
  agents.set(key, agent);
  return agent;
}
