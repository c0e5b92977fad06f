import type { LookupAddress } from "node:dns";
import type { LookupFunction } from "node:net";
import type { Environment } from "../util/environment.js";
import { covers, isLoopback, type Network, parseHostRule, toEndpoint } from "./hosts.js";
import { isInRange } from "./proxies.js";

/** A host that `sandbox.network` does not allow. */
export class HostRefused extends Error {}

/** The addresses of this machine, and of what only it can reach, such as a cloud's metadata service. */
const LOCAL = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "::/127", "fe80::/10", "fd00:ec2::/32"];
const PRIVATE = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];

/** DNS can point a name anywhere. Only a name listed without a wildcard may be private, and none may be this machine. */
export function isAllowedAddress(address: string, isNamedInFull: boolean): boolean {
  return !(isNamedInFull ? LOCAL : [...LOCAL, ...PRIVATE]).some((range) => isInRange(address, range));
}

/** Throws unless the network allows the address. Returns a lookup that also checks what the name resolves to. */
function createCheckedLookup(url: URL, network: Network): LookupFunction {
  // The module is loaded on first use, because it reads the resolver's settings, and most runs never get here.
  const dns = require("node:dns") as typeof import("node:dns");
  if (network === true) return dns.lookup;
  const wanted = toEndpoint(url);
  const allRules = network ? network.map(parseHostRule) : [];
  const rules = allRules.filter((rule) => covers(rule, wanted));
  if (!rules.length) {
    const entry = isLoopback(wanted.host) ? `${url.hostname}:${wanted.port}` : url.host;
    throw new HostRefused(`The sandbox refused ${entry}. To allow it, add "${entry}" to sandbox.network in the agent file.`);
  }
  if (isLoopback(wanted.host)) return dns.lookup;

  const isNamedInFull = rules.some((rule) => rule.host === wanted.host);
  const isAllowed = ({ address }: LookupAddress): boolean =>
    isAllowedAddress(address, isNamedInFull) || allRules.some((rule) => covers(rule, { host: address, port: wanted.port }));
  return (name, options, callback) => {
    dns.lookup(name, { ...options, all: true }, (error, addresses) => {
      const allowed = error ? [] : addresses.filter(isAllowed);
      const [first] = allowed;
      if (first) return options.all ? callback(null, allowed) : callback(null, first.address, first.family);
      const why = `it leads to the local address ${addresses?.[0]?.address}. To allow that, add the address to sandbox.network`;
      callback(error ?? new HostRefused(`The sandbox refused ${name}: ${why} in the agent file.`), "");
    });
  };
}

/** How to reach an address: `lookup` checks its name, and `env` holds the user's proxies. */
export interface Route {
  lookup: LookupFunction;
  env: Environment;
}

/** Throws unless the network allows the address. A loopback address never goes through the user's proxy. */
export function resolveNetworkRoute(url: URL, network: Network, env: Environment): Route {
  return { lookup: createCheckedLookup(url, network), env: isLoopback(url.hostname) ? {} : env };
}
