import type { Api, Vendor } from "../catalog/vendors.js";
import type { Environment } from "../util/environment.js";
import type { JsonObject } from "../util/json.js";

export type Reasoning = "off" | "low" | "medium" | "high" | "xhigh" | "max";

/** Gives a key that may expire. Both functions reject with a `UserError`. */
export interface KeySource {
  get(): Promise<string>;
  /** Gives a new key, unless another request has already replaced the refused one. */
  renew(refused: string): Promise<string>;
}

export interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** A model's endpoint and settings. Everything is explicit, so that the SDKs read no environment variables. */
export interface Endpoint {
  provider: string;
  vendor: Vendor;
  api: Api;
  baseUrl: string;
  apiKey?: string;
  /** The variable that the key came from, which error messages name. */
  keyVariable?: string;
  /** Gives `apiKey` for each request. */
  keySource?: KeySource;
  /** Requests are signed with these, in place of a key. */
  aws?: AwsCredentials;
  region?: string;
  headers?: Record<string, string>;
  query?: Record<string, string>;
  idleTimeoutMs: number;
  env: Environment;
  id: string;
  maxTokens?: number;
  contextWindow?: number;
  temperature?: number;
  reasoning?: Reasoning;
  extra?: JsonObject;
}
