// The SDK's own listing fails completely if one tool is invalid, so the pages are read here.
import { type Client, isSpecType, type RequestOptions, type StandardSchemaV1, type Tool } from "@modelcontextprotocol/client";
import { isObject, type JsonObject } from "../../util/json.js";
import { MAX_MCP_MESSAGE_BYTES, TooLargeError } from "../../util/size-limits.js";

const MAX_PAGES = 1000;
const PASSTHROUGH_SCHEMA: StandardSchemaV1<unknown, JsonObject> = {
  "~standard": { version: 1, vendor: "odd", validate: (value) => ({ value: isObject(value) ? value : {} }) },
};

export interface Listing {
  tools: Tool[];
  /** The names of the tools that cannot be offered to a model. */
  malformed: string[];
}

/** Servers write `null` for what they leave out. */
const withoutNulls = (value: unknown): JsonObject =>
  isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)) : {};

/** Only what odd uses. With an `outputSchema`, the SDK would turn a call that has had its effect into an error. */
function pickUsedFields(entry: unknown): JsonObject {
  const { name, title, description, inputSchema, annotations } = withoutNulls(entry);
  const readOnlyHint = withoutNulls(annotations).readOnlyHint === true;
  return {
    name,
    title,
    description,
    inputSchema: { type: "object", ...withoutNulls(inputSchema) },
    annotations: { readOnlyHint },
  };
}

export async function listTools(client: Client, options: RequestOptions): Promise<Listing> {
  const listing: Listing = { tools: [], malformed: [] };
  const cursors = new Set<unknown>([undefined]);
  let size = 0;
  for (const cursor of cursors) {
    if (cursors.size > MAX_PAGES) throw new Error("its list of tools has no end");
    const page = await client.request({ method: "tools/list", params: { cursor } }, PASSTHROUGH_SCHEMA, options);
    size += Buffer.byteLength(JSON.stringify(page));
    if (size > MAX_MCP_MESSAGE_BYTES) throw new TooLargeError("its list of tools", MAX_MCP_MESSAGE_BYTES);
    for (const tool of Array.isArray(page.tools) ? page.tools.map(pickUsedFields) : []) {
      if (isSpecType.Tool(tool)) listing.tools.push(tool as Tool);
      else listing.malformed.push(String(tool.name));
    }
    if (page.nextCursor) cursors.add(page.nextCursor);
  }
  return listing;
}
