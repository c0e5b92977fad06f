// The SDK's own listing fails completely if one tool is invalid, so the pages are read here.
import { type Client, isSpecType, ProtocolError, type RequestOptions, type Tool } from "@modelcontextprotocol/client";
import { orUndefined } from "../../util/errors.js";
import { isDeeperThan, isObject, type JsonObject, mapStrings } from "../../util/json.js";
import { MAX_JSON_DEPTH, MAX_MCP_MESSAGE_BYTES, TooLargeError } from "../../util/size-limits.js";

const MAX_PAGES = 1000;
/** One tool of this size would fill the window of most models. */
const MAX_TOOL_KB = 512;
const ANY_RESULT = { "~standard": { version: 1, vendor: "odd", validate: (value: unknown) => ({ value }) } } as const;

export interface Listing {
  tools: Tool[];
  /** The tools that cannot be offered to a model. */
  leftOut: { name: string; reason: string }[];
}

/** Servers write `null` for what they leave out. */
const withoutNulls = (value: unknown): JsonObject =>
  isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)) : {};

/** Keeps only what odd uses. With an `outputSchema`, the SDK would turn a call that has had its effect into an error. */
function pickUsedFields(entry: unknown): JsonObject {
  const { name, title, description, inputSchema, annotations } = withoutNulls(entry);
  const hints = { readOnlyHint: withoutNulls(annotations).readOnlyHint === true };
  return { name, title, description, inputSchema: { type: "object", ...withoutNulls(inputSchema) }, annotations: hints };
}

function findProblem(tool: JsonObject): string | undefined {
  if (isDeeperThan(tool, MAX_JSON_DEPTH)) return `is nested deeper than ${MAX_JSON_DEPTH} levels`;
  if (Buffer.byteLength(JSON.stringify(tool)) > MAX_TOOL_KB * 1024) return `is larger than ${MAX_TOOL_KB} kB`;
  return isSpecType.Tool(tool) ? undefined : "is not valid MCP";
}

export async function listTools(client: Client, options: RequestOptions): Promise<Listing> {
  const listing: Listing = { tools: [], leftOut: [] };
  const cursors = new Set<unknown>([undefined]);
  let size = 0;
  for (const cursor of cursors) {
    if (cursors.size > MAX_PAGES) throw new Error("its list of tools has no end");
    const request = client.request({ method: "tools/list", params: { cursor } }, ANY_RESULT, options).then(withoutNulls);
    const page = await request.catch<JsonObject>((error) =>
      cursor === "" && error instanceof ProtocolError ? {} : Promise.reject(error),
    );
    const entries: unknown[] = Array.isArray(page.tools) ? page.tools : [];
    // An entry that is nested too deep cannot be measured. It is not kept either.
    for (const part of [page.nextCursor, ...entries]) size += Buffer.byteLength(orUndefined(() => JSON.stringify(part)) ?? "");
    if (size > MAX_MCP_MESSAGE_BYTES) throw new TooLargeError("its list of tools", MAX_MCP_MESSAGE_BYTES);
    for (const tool of entries.map(pickUsedFields)) {
      const problem = findProblem(tool);
      if (problem) listing.leftOut.push({ name: String(tool.name), reason: `its definition ${problem}` });
      // Half of a surrogate pair would have every request refused.
      else listing.tools.push(mapStrings(tool, (text) => text.toWellFormed()) as Tool);
    }
    // An empty cursor is a cursor too. A server that means "no more" by it repeats or refuses it, which ends the list.
    cursors.add(page.nextCursor);
  }
  return listing;
}
