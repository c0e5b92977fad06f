import { isObject, type JsonObject } from "../../util/json.js";
import { matchesWildcard } from "../../util/wildcard.js";
import { asObject, asString, asStrings, type Fields, listMatches, lookUp, type Source, toName } from "../draft.js";
import { type Rights, WRITING_TOOLS } from "../rights.js";
import { addServer } from "../servers.js";

/** The tools of each built-in toolset, by cagent's names. */
const TOOLSETS: Record<string, Record<string, string[]>> = {
  filesystem: {
    "read_file read_multiple_files": ["read"],
    write_file: ["write"],
    edit_file: ["edit"],
    list_directory: ["list"],
    directory_tree: ["find"],
    search_files_content: ["search"],
  },
  shell: { shell: ["shell"] },
  fetch: { fetch: ["fetch"] },
  todo: { create_todo: ["todo"] },
  user_prompt: { user_prompt: ["question"] },
};
/** These settings limit a toolset. odd can follow the last two only for the built-in tools. */
const BOUNDS = /^(allow_list|deny_list|blocked_domains|sandbox|readonly|tools)$/;

/** cagent gives a script each argument as a variable of the same name. */
function convertScript(script: Fields, name: string): JsonObject {
  const properties = asObject(script.take("args"));
  const variables = Object.keys(properties).map((key) => `export ${key}="$ODD_ARG_${key.toUpperCase()}"\n`);
  const required = script.take("required") ?? Object.keys(properties);
  const tool = {
    name: toName(name),
    description: script.text("description") ?? name,
    parameters: variables.length ? { type: "object", properties, required } : undefined,
    run: variables.join("") + (script.text("cmd") ?? ""),
  };
  script.loseRest();
  return tool;
}

/** Brings a toolset into the form of other tools' servers. `ref` names a server of Docker's catalogue, or an entry of `mcps`. */
function toServer(written: JsonObject, shared: JsonObject): [name: string, server: JsonObject] {
  const { type: _, ref, remote, ...rest } = written;
  const reference = asString(ref) ?? "";
  if (isObject(shared[reference])) return [reference, toServer({ ...shared[reference], ...rest }, {})[1]];
  const name = reference.replace(/^docker:/, "");
  if (name !== reference) return [name, { command: "docker", args: ["mcp", "gateway", "run", "--servers", name], ...rest }];
  const env = Array.isArray(rest.env) ? Object.fromEntries(asStrings(rest.env).map((entry) => entry.split(/=(.*)/s))) : rest.env;
  const { name: given = asString(rest.command)?.split("/").at(-1), ...server } = rest;
  return [asString(given) ?? "remote", { ...server, ...(env ? { env } : {}), ...asObject(remote) }];
}

export function addToolset(written: JsonObject, agent: Fields, rights: Rights, source: Source): void {
  const toolset = agent.open(`toolsets.${asString(written.type) ?? ""}`, written);
  const type = toolset.text("type") ?? "";
  const builtIn = lookUp(TOOLSETS, type);
  if (type === "mcp") {
    const [name, definition] = toServer(written, asObject(source.fields.mcps));
    addServer(rights, name, agent.open(`toolsets.${toName(name)}`, definition), source);
  } else if (type === "script") {
    const scripts = Object.entries(asObject(toolset.take("shell")));
    rights.scripts.push(...scripts.map(([name, script]) => convertScript(toolset.open(name, script), name)));
    if (toolset.loseBounds(BOUNDS)) rights.askFirst(scripts.map(([name]) => toName(name)));
    toolset.loseRest();
  } else if (builtIn) {
    const named = asStrings(toolset.take("tools"));
    const withheld = toolset.take("readonly") === true ? ["shell", ...WRITING_TOOLS] : [];
    const offered = (named.length ? named : ["*"]).flatMap((name) => listMatches(builtIn, name));
    const tools = offered.filter((tool) => !withheld.includes(tool));
    rights.set(tools, toolset.loseBounds(BOUNDS) ? "ask" : "allow");
    rights.hosts.push(...asStrings(toolset.take("allowed_domains")));
    toolset.loseRest();
  } else agent.loseTool("toolsets", type, { think: "set `model.reasoning` instead" });
}

/**
 * Applies the file's `permissions`. A rule is `tool`, `tool:argument=pattern` or `mcp:server:tool`. One that odd cannot match as
 * narrowly covers the whole tool if it restricts, and nothing if it allows.
 */
export function applyPermissions(permissions: JsonObject, agent: Fields, rights: Rights): void {
  const builtIn: Record<string, string[]> = Object.assign({}, ...Object.values(TOOLSETS));
  // `allow` lists what runs unasked, so any other call that may change something asks.
  const allowed = asStrings(permissions.allow);
  const isAllowed = (name: string): boolean => allowed.some((rule) => matchesWildcard(rule, name));
  const unlisted = ["shell", "write_file", "edit_file"].flatMap((name) => (isAllowed(name) ? [] : listMatches(builtIn, name)));
  if (allowed.length) rights.askFirst([...unlisted, ...rights.listOthers().filter((name) => !isAllowed(name))]);
  if (allowed.length && rights.others.ask.length)
    agent.lose("permissions.allow", "each call to a server or a script may ask; list those that need not in `permissions.allow`");

  for (const verdict of ["allow", "ask", "deny"] as const) {
    for (const rule of asStrings(permissions[verdict])) {
      const [, name = "*", condition] = /^(?:mcp:[^:]*:?)?([^:]+)?(?::(.*))?$/s.exec(rule) ?? [];
      const pattern = /^(?:cmd|path)=(?!.*:\w+=)(.+)$/s.exec(condition ?? "")?.[1];
      if (verdict === "allow" && !pattern) continue;
      const tools = rule.startsWith("mcp:") ? [] : listMatches(builtIn, name.toLowerCase()).filter((tool) => rights.has(tool));
      rights.set(tools, verdict, pattern);
      if (verdict === "allow") continue;
      // A server's tool may have a built-in tool's name, and cagent may put the server's name before it.
      for (const server of Object.keys(rights.mcp)) rights.others[verdict].push(`${server}__${name.replace(`${server}_`, "*")}`);
      rights.others[verdict].push(...rights.listOthers().filter((other) => matchesWildcard(name, other)));
    }
  }
}
