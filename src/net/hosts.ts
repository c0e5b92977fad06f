/** `false` is no network, `true` is all of it, and a list holds `host`, `*.host` and `host:port`. */
export type Network = boolean | readonly string[];

interface HostRule {
  host: string;
  port?: number;
}

/** Returns the host in lower case, without the brackets of an IPv6 address or a final dot. */
export function plainHost(host: string): string {
  return host.toLowerCase().replace(/^\[|\]$|\.$/g, "");
}

export function parseHostRule(entry: string): HostRule {
  const [, host = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  return { host: plainHost(host), port: port ? Number(port) : undefined };
}

/** The host and the port to which an address leads. */
export const toEndpoint = (url: URL): Required<HostRule> => ({
  host: plainHost(url.hostname),
  port: Number(url.port) || (url.protocol === "https:" ? 443 : 80),
});

export function isLoopback(host: string): boolean {
  return /^(localhost|::1|127(\.\d{1,3}){3})$/.test(plainHost(host));
}

export const isUsualLoopback = (host: string): boolean => ["localhost", "127.0.0.1", "::1"].includes(host);

/** Whether `rule` allows all that `wanted` does. */
export function covers(rule: HostRule, wanted: HostRule): boolean {
  if (rule.port !== undefined && rule.port !== wanted.port) return false;
  if (rule.host.startsWith("*.")) return wanted.host.endsWith(rule.host.slice(1));
  return rule.host === wanted.host || (isUsualLoopback(rule.host) && isUsualLoopback(wanted.host));
}

export function allowsEntry(network: Network, entry: string): boolean {
  return typeof network === "boolean" ? network : network.some((rule) => covers(parseHostRule(rule), parseHostRule(entry)));
}

/** Lists the hosts that `network` allows and `other` does not. */
export function findExtraHosts(network: Network, other: Network): string[] {
  if (typeof network === "boolean") return network && other !== true ? ["any host"] : [];
  return network.filter((entry) => !allowsEntry(other, entry));
}

/** Returns the network that both `a` and `b` allow. */
export function commonNetwork(a: Network, b: Network): Network {
  if (typeof a === "boolean") return a && b;
  if (typeof b === "boolean") return b && a;
  const common = new Set([...a.filter((entry) => allowsEntry(b, entry)), ...b.filter((entry) => allowsEntry(a, entry))]);
  return common.size ? [...common] : false;
}
