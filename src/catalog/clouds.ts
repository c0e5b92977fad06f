// The addresses of the clouds, as their own SDKs build them.
import type { Api, Vendor } from "./vendors.js";

export interface CloudPlace {
  region?: string;
  project?: string;
}

function buildVertexHost(region: string): string {
  if (region === "global") return "aiplatform.googleapis.com";
  return region === "us" || region === "eu" ? `aiplatform.${region}.rep.googleapis.com` : `${region}-aiplatform.googleapis.com`;
}

/** The address where neither the file nor a variable gives one. For Azure it is only a form, as each resource has its own. */
export function buildDefaultUrl({ cloud, baseUrl }: Vendor, api: Api, { region = "REGION" }: CloudPlace): string {
  if (cloud === "bedrock") return `https://bedrock-mantle.${region}.api.aws/${api === "messages" ? "anthropic" : "openai/v1"}`;
  return cloud === "vertex" ? `https://${buildVertexHost(region)}/v1` : baseUrl;
}

/** Adds the path that a cloud needs, unless the address has it. */
export function completeUrl({ cloud }: Vendor, api: Api, address: string, { region, project }: CloudPlace): string {
  const base = address.replace(/\/+$/, "");
  if (cloud === "azure") return base.replace(/^(\w+:\/\/[^/]+)(\/openai)?$/, "$1/openai/v1");
  if (cloud !== "vertex" || base.includes("/projects/")) return address;
  const service = api === "messages" ? "publishers/anthropic" : "endpoints/openapi";
  return `${base}/projects/${project}/locations/${region}/${service}`;
}
