// Turns the request that an SDK has built into the one that the endpoint takes.
import { isOwnEndpoint, readClaudeVersion } from "../../catalog/vendors.js";
import { sha256 } from "../../util/hash.js";
import type { AwsCredentials, Endpoint } from "../endpoint.js";

interface WireRequest {
  url: URL;
  headers: Record<string, string>;
  body: string;
}

/** The SDKs add headers from variables of their own, which could carry one vendor's secret to another. Only these pass. */
const SDK_HEADERS = ["accept", "content-type", "user-agent", "anthropic-version"];

function buildKeyHeaders({ apiKey, keySource, vendor, api, baseUrl }: Endpoint): Record<string, string> {
  if (!apiKey) return {};
  if (vendor.cloud === "azure" && !keySource) return { [api === "messages" ? "x-api-key" : "api-key"]: apiKey };
  const isGateway = api === "messages" && !vendor.cloud && !isOwnEndpoint(vendor, baseUrl);
  return { authorization: `Bearer ${apiKey}`, ...(isGateway && { "x-api-key": apiKey }) };
}

/** The SDK's version of the API exists at Bedrock only from Claude 4.7 on, so older models get each cloud's earlier version. */
function buildVersionHeader({ vendor: { cloud }, api, id }: Endpoint): Record<string, string> {
  if (api !== "messages" || !(readClaudeVersion(id) < 4.7) || (cloud !== "bedrock" && cloud !== "vertex")) return {};
  return { "anthropic-version": cloud === "vertex" ? "vertex-2023-10-16" : "2023-06-01" };
}

/** Vertex takes the model in the path, and the protocol's version in the body. */
function adaptToVertex({ url, headers: { "anthropic-version": version, ...headers }, body }: WireRequest): WireRequest {
  const { model, ...rest } = JSON.parse(body);
  const segment = encodeURIComponent(model).replaceAll("%40", "@");
  url.pathname = url.pathname.replace(/\/v1\/messages$/, `/models/${segment}:streamRawPredict`);
  return { url, headers, body: JSON.stringify({ anthropic_version: version, ...rest }) };
}

async function sign({ url, headers, body }: WireRequest, credentials: AwsCredentials, region?: string): Promise<WireRequest> {
  const { AwsV4Signer } = await import("aws4fetch");
  const request = { method: "POST", url: url.href, headers: { ...headers, "x-amz-content-sha256": sha256(body) }, body };
  const signed = await new AwsV4Signer({ ...request, ...credentials, service: "bedrock-mantle", region }).sign();
  return { url, headers: Object.fromEntries(signed.headers), body };
}

export async function prepareRequest(url: URL, init: RequestInit, endpoint: Endpoint): Promise<WireRequest> {
  const given = init.headers as Headers;
  const passed = Object.fromEntries([...given].filter(([name]) => SDK_HEADERS.includes(name)));
  const headers = { ...passed, ...buildVersionHeader(endpoint), ...buildKeyHeaders(endpoint), ...endpoint.headers };
  const request = { url, headers, body: init.body as string };
  if (endpoint.aws) return sign(request, endpoint.aws, endpoint.region);
  return endpoint.vendor.cloud === "vertex" && endpoint.api === "messages" ? adaptToVertex(request) : request;
}
