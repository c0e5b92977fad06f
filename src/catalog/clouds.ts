// This file builds the addresses of the clouds.
import type { Api, Vendor } from "./vendors.js";

export interface CloudPlace {
  region?: string;
  project?: string;
  /** The model's id, on which the path depends at Bedrock. */
  id?: string;
}

/** Bedrock serves these families under /openai/v1 and the others under /v1, and refuses a model at the other path. */
const UNDER_OPENAI = /(^|\.)(openai\.(?!gpt-oss)|xai\.|google\.gemma-4)/;

function buildVertexHost(region: string): string {
  if (region === "global") return "aiplatform.googleapis.com";
  return region === "us" || region === "eu" ? `aiplatform.${region}.rep.googleapis.com` : `${region}-aiplatform.googleapis.com`;
}

/** One variable gives the resource's address for all of its models, so it may have any path that Azure's portal shows. */
const completeAzureUrl = (base: string, api: Api): string =>
  base.replace(
    /^(\w+:\/\/[^/]+)(\/(openai|anthropic)(\/v1(\/messages|\/responses)?)?)?$/,
    api === "messages" ? "$1/anthropic" : "$1/openai/v1",
  );

/** Returns the address where neither the file nor a variable gives one. For Azure it is only a form, as each resource has its own. */
export function buildDefaultUrl({ cloud, baseUrl }: Vendor, api: Api, { region = "REGION", id = "" }: CloudPlace): string {
  if (cloud === "vertex") return `https://${buildVertexHost(region)}/v1`;
  if (cloud !== "bedrock") return cloud ? completeAzureUrl(baseUrl, api) : baseUrl;
  const path = UNDER_OPENAI.test(id) ? "openai/v1" : "v1";
  return `https://bedrock-mantle.${region}.api.aws/${api === "messages" ? "anthropic" : path}`;
}

/** Adds the path that a cloud needs, unless the address has it. */
export function completeUrl({ cloud }: Vendor, api: Api, address: string, { region, project }: CloudPlace): string {
  const base = address.replace(/\/+$/, "");
  if (cloud === "azure") return completeAzureUrl(base, api);
  if (cloud !== "vertex" || base.includes("/projects/")) return address;
  const service = api === "messages" ? "publishers/anthropic" : "endpoints/openapi";
  return `${base}/projects/${project}/locations/${region}/${service}`;
}
