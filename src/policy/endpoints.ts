// A policy's `endpoints` bound the addresses to which odd itself sends requests for an agent.
import type { Path } from "../config/yaml/node.js";
import { fill, listVariables } from "../expressions/template.js";
import { mayOverlap } from "../permissions/rule.js";
import { matchesWildcard } from "../util/wildcard.js";
import type { Inspection } from "./inspection.js";

const PATTERN = /^([^:]+):\/\/([^/]+)(.*)$/;
/** `URL` resolves `..`, but not beside an encoded slash, which some servers decode first. */
const ENCODED_PARENT = /(\/|%2f|%5c)(\.|%2e){2}(\/|%2f|%5c|;|$)/i;

/** The scheme, the host and the path are matched separately, so a `*` in one never reaches into the next. */
export function matchesEndpoint(pattern: string, url: URL, matchesPath = matchesWildcard): boolean {
  const [, scheme = "", host = "", path = ""] = PATTERN.exec(pattern) ?? [];
  const hostWithPort = `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
  const bare = url.pathname.replace(/\/$/, "");
  return (
    matchesWildcard(`${scheme}:`, url.protocol) &&
    [url.host, hostWithPort].some((each) => matchesWildcard(host.toLowerCase(), each)) &&
    [bare, `${bare}/`].some((each) => matchesPath(path, each)) &&
    !ENCODED_PARENT.test(url.pathname)
  );
}

/** Shows an address without its password and query, which may hold secrets. */
export const showEndpoint = (url: URL): string => url.origin + url.pathname;

export interface Request {
  /** The address is left out while it is not known. */
  address?: string;
  /** A message shows this in place of an address that comes from a variable. */
  source?: string;
  headers?: object;
  /** Whether a `*` in the address stands for an argument or an input. */
  isPattern?: boolean;
}

/** `path` leads to the address in the file, and `headers` are written beside it. */
export function checkRequest(inspection: Inspection, path: Path, { address, source, headers = {}, isPattern }: Request): void {
  const { endpoints } = inspection.policy;
  if (!endpoints) return;
  // One server may serve many sites, and takes the site from this header.
  if (Object.keys(headers).some((name) => name.toLowerCase() === "host")) {
    const hint = "it can lead to another site than `endpoints` allows; take it out";
    inspection.refuse([...path.slice(0, -1), "headers"], "a Host header", hint);
  }
  const url = URL.parse(address ?? "");
  if (!url || (isPattern && url.host.includes("*"))) return;
  const matchesPath = isPattern && url.pathname.includes("*") ? mayOverlap : matchesWildcard;
  if (endpoints.some((pattern) => matchesEndpoint(pattern, url, matchesPath))) return;
  const asked = source ? `the endpoint that ${source} gives` : `the endpoint ${showEndpoint(url)}`;
  inspection.refuseUnlisted(path, asked, "endpoints", endpoints);
}

export function checkNotificationsAndActions(inspection: Inspection): void {
  const { notify, actions } = inspection.agent.config;
  for (const [index, { url, headers }] of notify.entries()) {
    const address = inspection.fill(url)?.trim();
    checkRequest(inspection, ["notify", index, "url"], { address, source: `notify[${index}].url`, headers });
  }
  for (const [name, { request }] of Object.entries(actions)) {
    if (!request) continue;
    // This refuses only an address that no argument could bring within `endpoints`. A run checks the whole address at each call.
    const address = inspection.fill(fill(request.url, ({ scope, text }) => (scope === "env" ? text : "*")));
    const source = listVariables(request.url).length ? request.url : undefined;
    checkRequest(inspection, ["actions", name, "request", "url"], { address, source, headers: request.headers, isPattern: true });
  }
}
