import { asLiteral } from "../../expressions/template.js";
import { orUndefined } from "../../util/errors.js";
import { ADVICE, asList, asObject, asString, asToolList, Fields, type Importer, lookUp, toName } from "../draft.js";
import { findRoute, toModelKeys } from "../models.js";
import { ALL_TOOLS, Rights, WRITING_TOOLS } from "../rights.js";
import { addServers, keepServerTools } from "../servers.js";

const TOOLS = {
  "*": ALL_TOOLS,
  bash: ["shell"],
  // odd's `shell` has background commands itself.
  "bashoutput killshell killbash": [],
  read: ["read"],
  ls: ["list"],
  glob: ["find"],
  grep: ["search"],
  write: ["write"],
  "edit multiedit": ["edit"],
  webfetch: ["fetch"],
  "todowrite todoread taskcreate": ["todo"],
  askuserquestion: ["question"],
};

const KEY_ADVICE = {
  "color category version author tags model_context": ADVICE.display,
  isolation: "to work on a copy of the project, run the agent with --patch",
  mcpServers: "import the file that defines these servers, and add the result to `extends`",
};

function parseTool(written: string): { tools?: string[]; pattern?: string; server?: string; serverTool: string } {
  const [, name = "", pattern] = /^([^(]*?)\s*(?:\(([\s\S]*)\))?$/.exec(written) ?? [];
  const [, server, serverTool = "*"] = /^mcp__(.+?)(?:__(.+))?$/.exec(name) ?? [];
  return { tools: lookUp(TOOLS, name.toLowerCase()), pattern, server: server && (toName(server) || "*"), serverTool };
}

/** Lists the tools that a hook's matcher covers. A matcher is a list of names, or else a regular expression. */
function listMatchedTools(matcher: string, rights: Rights): string[] {
  const source = /^[\w|, ]+$/.test(matcher) ? `^(${matcher.replace(/ *[,|] */g, "|")})$` : matcher;
  const pattern = orUndefined(() => new RegExp(source, "i")) ?? /./;
  const matches = (names: string): boolean => names.split(" ").some((name) => name !== "*" && pattern.test(name));
  const own = Object.entries(TOOLS).flatMap(([names, tools]) => (matches(names) ? tools : []));
  return matcher.includes("mcp") || matches("mcp__server__tool") ? [...own, ...rights.listOthers()] : own;
}

function applyTools(fields: Fields, rights: Rights): void {
  const listed = fields.take("tools", "allowed-tools", "allowedTools");
  const wanted: [string, string][] = [];
  for (const written of listed === undefined ? ["*"] : asToolList(listed)) {
    const { tools, pattern, server, serverTool } = parseTool(written);
    const host = /^domain:(.+)$/.exec(pattern ?? "")?.[1];
    if (host) rights.hosts.push(host);
    if (tools) rights.set(tools, "allow", host ? undefined : pattern);
    if (written === "*" || (server && Object.hasOwn(rights.mcp, server))) wanted.push([server ?? "*", serverTool]);
    else if (server)
      fields.lose(`tools.${written}`, `add the server ${server} under \`mcp\`, or import the file that defines it`);
    else if (!tools) fields.loseTool("tools", written);
  }
  keepServerTools(rights, wanted, fields);
  // An entry with a pattern, such as `Bash(git push *)`, also takes away the whole tool.
  for (const written of asToolList(fields.take("disallowedTools", "disallowed-tools"))) {
    const { tools = [], server, serverTool } = parseTool(written);
    rights.set(tools, "deny");
    for (const name of Object.keys(rights.mcp))
      if (server === name || server === "*") rights.others.deny.push(`${name}__${serverTool}`);
  }
}

export const importClaudeCode: Importer = (source) => {
  const fields = new Fields(source.fields);
  const rights = new Rights(fields);
  const servers = asList(source.fields.mcpServers);
  if (servers.every((entry) => typeof entry === "object")) fields.take("mcpServers");
  addServers(rights, fields.open("mcpServers", Object.assign({}, ...servers.map(asObject))), source);
  applyTools(fields, rights);

  for (const hook of asList(asObject(source.fields.hooks).PreToolUse))
    rights.askInsteadOf("hooks.PreToolUse", listMatchedTools(asString(asObject(hook).matcher) || "*", rights));
  const mode = fields.text("permissionMode") ?? "bypassPermissions";
  if (mode === "plan") rights.set(WRITING_TOOLS, "deny");
  // The other modes ask before these calls, or refuse them. Under `plan`, the read-only root keeps commands harmless.
  const changing = lookUp({ acceptEdits: ["shell"], plan: [] }, mode) ?? ["shell", ...WRITING_TOOLS];
  if (mode !== "bypassPermissions") rights.askFirst([...changing, "fetch", ...rights.listOthers()]);

  const model = fields.text("model");
  const route = findRoute("anthropic", model?.match(/^claude-[\w-]*\d[\w-]*$/)?.[0]);
  const keys = {
    description: fields.text("description"),
    ...toModelKeys(fields, model, route, { reasoning: fields.text("effort") }),
    agents_md: true,
    ...rights.toKeys({ read_only: mode === "plan" || undefined }),
    limits: { turns: fields.take("maxTurns") },
  };
  const name = fields.text("name") ?? source.name;
  return [{ name, keys, prompt: asLiteral(source.body), losses: fields.loseRest(KEY_ADVICE) }];
};
