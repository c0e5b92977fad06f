// Completes the request that an SDK has begun: its body, its key, and what a cloud wants differently.
import { isOwnEndpoint, readClaudeVersion } from "../../catalog/vendors.js";
import { sha256 } from "../../util/hash.js";
import { isObject, type JsonObject } from "../../util/json.js";
import type { AwsCredentials, Endpoint } from "../endpoint.js";

/** The SDKs add headers from variables of their own, which could carry one vendor's secret to another. Only these pass. */
const SDK_HEADERS = ["accept", "user-agent", "anthropic-version"];

const COMMA = Buffer.from(",");
/** Nothing changes an item of the history once it is encoded. A message that must change is encoded anew. */
const serialized = new WeakMap<object, Buffer>();

function serializeItem(item: object): Buffer {
  const known = serialized.get(item);
  if (known) return known;
  const bytes = Buffer.from(JSON.stringify(item));
  // To keep the bytes of an image or a PDF would double the memory that it takes.
  if (!bytes.includes("base64")) serialized.set(item, bytes);
  return bytes;
}

/** Returns the bytes of `JSON.stringify(body)`. Each request repeats the history, so the bytes of its items are reused. */
function serialize(body: JsonObject): Buffer {
  const key = body.messages ? "messages" : "input";
  const items = body[key];
  if (!Array.isArray(items) || !items.every(isObject)) return Buffer.from(JSON.stringify(body));
  const fields = Object.entries({ ...body, [key]: [] });
  const upToItems = fields.slice(0, Object.keys(body).indexOf(key) + 1);
  const start = JSON.stringify(Object.fromEntries(upToItems)).slice(0, -"]}".length);
  const end = JSON.stringify(Object.fromEntries(fields)).slice(start.length);
  return Buffer.concat([Buffer.from(start), ...items.flatMap((item) => [COMMA, serializeItem(item)]).slice(1), Buffer.from(end)]);
}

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

/** Signs a request to Bedrock, and returns its headers with the signature. */
async function sign(url: URL, given: Record<string, string>, body: Buffer, aws: AwsCredentials, region?: string) {
  const { AwsV4Signer } = await import("aws4fetch");
  const request = { method: "POST", url: url.href, headers: { ...given, "x-amz-content-sha256": sha256(body) }, body };
  return Object.fromEntries((await new AwsV4Signer({ ...request, ...aws, service: "bedrock-mantle", region }).sign()).headers);
}

export async function prepareRequest(url: URL, sdkHeaders: Headers, json: JsonObject, endpoint: Endpoint) {
  const passed = Object.fromEntries([...sdkHeaders].filter(([name]) => SDK_HEADERS.includes(name)));
  const own = { "content-type": "application/json", ...buildVersionHeader(endpoint), ...buildKeyHeaders(endpoint) };
  const headers: Record<string, string> = { ...passed, ...own, ...endpoint.headers };
  if (endpoint.vendor.cloud !== "vertex" || endpoint.api !== "messages") {
    const body = serialize(json);
    return { url, body, headers: endpoint.aws ? await sign(url, headers, body, endpoint.aws, endpoint.region) : headers };
  }
  // Vertex takes Claude's id in the path, and the protocol's version in the body.
  const { "anthropic-version": anthropic_version, ...otherHeaders } = headers;
  const segment = encodeURIComponent(String(json.model)).replaceAll("%40", "@");
  url.pathname = url.pathname.replace(/\/v1\/messages$/, `/models/${segment}:streamRawPredict`);
  return { url, headers: otherHeaders, body: serialize({ anthropic_version, ...json, model: undefined }) };
}
