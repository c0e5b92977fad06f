// Recognises other tools' agent files, for `odd import`, and so that the other commands can suggest it.
import path from "node:path";
import { isObject, type JsonObject } from "../util/json.js";
import { type Problems, type Source, startOfFile } from "./diagnostic.js";
import { parseFields, readFrontMatter } from "./front-matter.js";

export const FOREIGN_FORMATS = ["claude-code", "copilot", "opencode", "cagent", "goose", "gh-aw", "mcp-json"] as const;
export type ForeignFormat = (typeof FOREIGN_FORMATS)[number];

const isServer = (value: unknown): boolean => isObject(value) && Boolean(value.command ?? value.url);

/** `file` is absolute. Its folder counts only where the keys do not tell. */
function detectMarkdown(file: string, fields: JsonObject): ForeignFormat | undefined {
  const has = (...keys: string[]): boolean => keys.some((key) => Object.hasOwn(fields, key));
  const folders = path.dirname(file).split(path.sep);
  if (has("on", "safe-outputs")) return "gh-aw";
  if (/\.(agent|chatmode)\.md$/i.test(file) || has("mcp-servers", "handoffs")) return "copilot";
  if (isObject(fields.tools) || has("permission", "permissions")) return "opencode";
  if (folders.includes(".claude")) return has("description", "tools") ? "claude-code" : undefined;
  if (folders.includes(".github")) return has("description", "tools") ? "copilot" : undefined;
  if (has("mode") || folders.some((name) => /^\.?opencode$/.test(name)))
    return has("description", "mode") ? "opencode" : undefined;
  return has("description", "tools") ? "claude-code" : undefined;
}

/** `fields` are the top keys of the file, or of its front matter. */
export function detectForeignFormat(file: string, fields: JsonObject): ForeignFormat | undefined {
  if (/\.md$/i.test(file)) return /^skill\.md$/i.test(path.basename(file)) ? undefined : detectMarkdown(file, fields);
  if (fields.provider ?? fields.extends ?? fields.partial ?? fields.steps) return undefined;
  if (isObject(fields.agents)) return "cagent";
  if (isObject(fields.recipe) || fields.instructions || (fields.title && fields.prompt)) return "goose";
  const servers = [fields.mcpServers, fields.servers, fields].filter(isObject);
  return servers.some((each) => Object.values(each).some(isServer)) ? "mcp-json" : undefined;
}

/** Reports a file that is another tool's, in place of the many errors that it would get. */
export function refusesForeignFile(source: Source, problems: Problems): boolean {
  const { file, text } = source;
  const isMarkdown = /\.md$/i.test(file);
  // Most files are odd's own, in YAML or JSON, and are spared a second parse.
  if (!isMarkdown && /^(\{\s*")?(provider|extends|partial|steps)"?:/m.test(text)) return false;
  const parsed = isMarkdown ? readFrontMatter(text, "core") : parseFields(text.replace(/^\{%.*$|^\s*\/\/.*$/gm, ""), "core");
  const format = "fields" in parsed && detectForeignFormat(file, parsed.fields);
  const hint = "convert it with `odd import FILE`, and use the file that it writes";
  if (format) problems.error(startOfFile(source), "foreign-format", `this is another tool's file (${format})`, hint);
  return Boolean(format);
}
