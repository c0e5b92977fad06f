import { isLoopback } from "../net/hosts.js";
import { findProxy } from "../net/proxies.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { type Address, type AddressOptions, resolveAddress } from "./address.js";
import type { AwsCredentials, Endpoint } from "./endpoint.js";

type Credentials = Pick<Endpoint, "apiKey" | "keyVariable" | "keySource" | "aws">;
type EndpointOptions = AddressOptions & Omit<Credentials, "aws"> & Pick<Endpoint, "headers">;
export type Location = Address & Credentials & Pick<Endpoint, "headers" | "env">;

/** The key is missing, or cannot be sent. */
export class KeyError extends UserError {}

/** Where variables come from. */
interface Lookup {
  get(name: string): string | undefined;
  /** Tells the user how to supply a key that is missing. */
  describeFix(name: string): string;
}

/** Returns the value if a header can carry it. Otherwise the error names its source, and never the value. */
export function requireSendable<Value extends string | undefined>(value: Value, source: string, Failure = KeyError): Value {
  if (/^[\t\x20-\x7e\x80-\xff]*$/.test(value ?? "")) return value;
  throw new Failure(
    `${source} holds a character that a header cannot carry.`,
    "Look for a line break or a typographic quote in it.",
  );
}

/** Reads AWS credentials from variables only. Profiles and instance roles are never looked up. */
function findAwsCredentials(variables: Lookup): AwsCredentials | undefined {
  const names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
  const [accessKeyId, secretAccessKey, sessionToken] = names.map((name) => requireSendable(variables.get(name)?.trim(), name));
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  if (!accessKeyId && !secretAccessKey) return undefined;
  const missing = accessKeyId ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID";
  throw new KeyError(`${missing} is not set, and provider "bedrock" needs it to sign requests.`, variables.describeFix(missing));
}

function findCredentials(given: EndpointOptions, { provider, vendor, baseUrl }: Address, variables: Lookup): Credentials {
  if (given.keySource) return { keySource: given.keySource };
  const keyVariable = given.keyVariable ?? vendor.keyVariable;
  const apiKey = (given.apiKey ?? (keyVariable && variables.get(keyVariable)))?.trim();
  if (apiKey && given.apiKey) return { apiKey: requireSendable(apiKey, "The key") };
  if (apiKey) return { apiKey: requireSendable(apiKey, keyVariable ?? ""), keyVariable };

  const canSign = vendor.cloud === "bedrock" && !given.keyVariable;
  const aws = canSign ? findAwsCredentials(variables) : undefined;
  if (aws) return { aws };
  if (!given.keyVariable && isLoopback(new URL(baseUrl).hostname)) return { keyVariable };
  if (keyVariable) {
    const needs = `it${canSign ? ", or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" : ""}`;
    const fix = variables.describeFix(keyVariable);
    throw new KeyError(`${keyVariable} is not set, and provider "${provider}" needs ${needs}.`, fix);
  }
  if (vendor.cloud !== "vertex") return {};
  const fix = "Set provider.api_key_command to [gcloud, auth, print-access-token], or name a variable in provider.api_key_env.";
  throw new KeyError('Provider "vertex" needs an access token.', fix);
}

/** Resolves the endpoint, protocol and key of a provider, or says what is missing. `env` gives only the proxies. */
export function resolveEndpoint(given: EndpointOptions, variables: Lookup, env: Environment): Location {
  const address = resolveAddress(given, (name) => variables.get(name));
  findProxy(new URL(address.baseUrl), env);
  const credentials = findCredentials(given, address, variables);
  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries(given.headers ?? {}))
    headers[name.toLowerCase()] = requireSendable(value, name, UserError);
  return { ...address, ...credentials, headers, env };
}
