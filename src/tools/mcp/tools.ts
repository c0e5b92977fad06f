import type { CallToolResult, ContentBlock, Tool as ListedTool } from "@modelcontextprotocol/client";
import type { ImageBlock } from "../../core/messages.js";
import { TOOL_NAME, type Tool, type ToolContext } from "../../core/tool.js";
import { prepareImage } from "../../media/image.js";
import { errorMessage } from "../../util/errors.js";
import { parseJson } from "../../util/json.js";
import { matchesWildcard } from "../../util/wildcard.js";
import type { McpServer } from "./server.js";

const MAX_NAME = 64;

export function isOffered(server: string, tool: string, filter: readonly string[] | undefined): boolean {
  return filter?.some((pattern) => matchesWildcard(pattern, tool) || matchesWildcard(pattern, `${server}__${tool}`)) ?? true;
}

/** Makes each `SERVER__TOOL` legal and unique. A name that is both already stays as it is, whatever the order of the list. */
export function nameTools(server: string, tools: readonly string[], taken: ReadonlySet<string>): Map<string, string> {
  const wanted = (tool: string): string => `${server}__${tool}`;
  const isFine = (tool: string): boolean => TOOL_NAME.test(wanted(tool)) && !taken.has(wanted(tool));
  const names = new Map(tools.filter(isFine).map((tool) => [tool, wanted(tool)]));
  const used = new Set([...taken, ...names.values()]);
  for (const tool of tools.filter((each) => !names.has(each)).sort()) {
    const legal = wanted(tool).replace(/[^a-zA-Z0-9_-]/g, "_");
    let name = legal.slice(0, MAX_NAME);
    for (let n = 2; used.has(name); n++) name = `${legal.slice(0, MAX_NAME - `_${n}`.length)}_${n}`;
    used.add(name);
    names.set(tool, name);
  }
  return names;
}

async function describeBlock(block: ContentBlock, images: ImageBlock[], signal: AbortSignal): Promise<string> {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[resource ${block.uri}${block.description ? `: ${block.description}` : ""}]`;
  if (block.type === "resource" && "text" in block.resource) return block.resource.text;
  const { mimeType, data } =
    block.type === "resource" ? { ...block.resource, data: "blob" in block.resource ? block.resource.blob : "" } : block;
  try {
    const { image } = (await prepareImage(Buffer.from(data, "base64"), { signal })) ?? {};
    return image ? `[image ${images.push(image)}]` : `[${mimeType ?? "binary"} content, which cannot be shown]`;
  } catch (error) {
    signal.throwIfAborted();
    return `[an image that cannot be shown: ${errorMessage(error)}]`;
  }
}

async function toToolResult({ content = [], structuredContent, isError }: CallToolResult, { attach, signal }: ToolContext) {
  const images: ImageBlock[] = [];
  const parts: string[] = [];
  for (const block of content) parts.push(await describeBlock(block, images, signal));
  const text = parts.join("\n");
  if (images.length) attach({ images });
  const structured = structuredContent === undefined ? {} : { structured: structuredContent };
  if (isError) return { error: text || "The tool failed, and did not say why.", ...structured };
  // Servers are told to repeat structured content as text, and the model need not read it twice.
  const isRepeated =
    structuredContent !== undefined && (!text || JSON.stringify(parseJson(text)) === JSON.stringify(structuredContent));
  return isRepeated ? structured : { content: text, ...structured };
}

export function mcpTool(name: string, listed: ListedTool, server: McpServer): Tool {
  return {
    name,
    description: listed.description ?? listed.title ?? listed.name,
    parameters: listed.inputSchema,
    effect: listed.annotations?.readOnlyHint ? "read" : "write",
    execute: async (args, context) => toToolResult(await server.call(listed, args, context.signal), context),
  };
}
