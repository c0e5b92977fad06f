import { APIS, defaultApi, findVendor, PROVIDER_NAMES } from "../catalog/vendors.js";
import { isLoopback } from "../net/hosts.js";
import { findProxy } from "../net/proxies.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { suggest } from "../util/words.js";
import type { Endpoint } from "./endpoint.js";

type EndpointOptions = Pick<Endpoint, "provider"> &
  Partial<Pick<Endpoint, "api" | "baseUrl" | "apiKey" | "keyVariable" | "headers">>;
type Location = Pick<Endpoint, "provider" | "vendor" | "api" | "baseUrl" | "apiKey" | "keyVariable" | "headers" | "env">;

const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
const UNSENDABLE = "holds a character that a header cannot carry.";
const UNSENDABLE_FIX = "Look for a line break or a typographic quote in it.";

/** The key is missing, or cannot be sent. */
export class KeyError extends UserError {}

/** Where variables come from. */
export interface Lookup {
  get(name: string): string | undefined;
  /** How to supply a key that is missing. */
  describeFix(name: string): string;
}

/** Resolves the endpoint, protocol and key of a provider, or says what is missing. `env` gives only the proxies. */
export function resolveEndpoint(given: EndpointOptions, variables: Lookup, env: Environment): Location {
  const provider = given.provider.toLowerCase();
  const vendor = findVendor(provider);
  if (!vendor) throw new UserError(`Unknown provider "${given.provider}": ${suggest(provider, PROVIDER_NAMES)}`);
  if (given.api && !APIS.includes(given.api)) throw new UserError(`Unknown api "${given.api}": ${suggest(given.api, APIS)}`);

  const baseUrl = (given.baseUrl ?? variables.get(vendor.urlVariable) ?? vendor.baseUrl).trim();
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    const source = given.baseUrl ? "provider.base_url" : vendor.urlVariable;
    throw new UserError(`${source} is not an http or https address.`, `Give one such as ${vendor.baseUrl}.`);
  }
  const url = new URL(baseUrl);
  findProxy(url, env);

  const keyVariable = given.keyVariable ?? vendor.keyVariable;
  const apiKey = (given.apiKey ?? (keyVariable && variables.get(keyVariable)))?.trim();
  if (!apiKey && keyVariable && (given.keyVariable || !isLoopback(url.hostname))) {
    throw new KeyError(`${keyVariable} is not set, and provider "${provider}" needs it.`, variables.describeFix(keyVariable));
  }
  if (!HEADER_VALUE.test(apiKey ?? ""))
    throw new KeyError(`${given.apiKey ? "The key" : keyVariable} ${UNSENDABLE}`, UNSENDABLE_FIX);
  for (const [name, value] of Object.entries(given.headers ?? {})) {
    if (!HEADER_VALUE.test(value)) throw new UserError(`${name} ${UNSENDABLE}`, UNSENDABLE_FIX);
  }
  const headers = Object.fromEntries(Object.entries(given.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]));
  return {
    provider,
    vendor,
    api: given.api ?? defaultApi(vendor, baseUrl),
    baseUrl,
    apiKey,
    keyVariable: given.apiKey ? undefined : keyVariable,
    headers,
    env,
  };
}
