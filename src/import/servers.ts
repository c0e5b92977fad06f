// Converts MCP servers. All the tools write them much alike, but each has its own spelling of a variable.
import path from "node:path";
import { findKeys, holdsSecret, isRandom } from "../config/secrets/secret-patterns.js";
import { asLiteral } from "../expressions/template.js";
import { type JsonObject, mapValues } from "../util/json.js";
import { asObject, asString, asStrings, type Fields, lookUp, type Source, toName } from "./draft.js";
import type { Rights } from "./rights.js";
import { toTemplate } from "./templates.js";

/** This matches `${{ secrets.X }}`, `${X}`, `${X:-default}`, `${env:X}`, `${input:x}`, `{env:X}` and `$X`. */
const VARIABLE =
  /\$\{\{\s*(?:\w+\.)+([\w-]+)\s*\}\}|\$\{(?:(?:env|input)[:.])?([\w.-]+)(?::-([^}]*))?\}|\{env:(\w+)\}|\$([A-Z_][A-Z0-9_]*)/g;
const SCRIPT = /^\.{1,2}(\/|$)|^\w[\w./-]*\.([cm]?[jt]s|py|sh|rb|jar)$/;
/**
 * This finds `NAME=value`, `"name": "value"`, `Name: value` and `--name value` inside a text,
 * and consumes only what precedes the value.
 */
const INNER_VALUE = new RegExp(
  String.raw`(?<![\w-])-*([\w-]+)(?:["'] *[:=] *| *= *|: +|(?<=--[\w-]+) +(?!-))["']?(?:(?:Bearer|Basic|Token) +)?` +
    String.raw`(?=((?<=")[^"]+|(?<=')[^']+|[^\s"';,&{}]+))`,
  "g",
);
const ADDRESS_PART =
  /((?<=:\/\/[^/@:]*:)[^/@]+(?=@)|(?<=:\/\/)[\w-]{16,}(?=@)|(?<=[?&][\w.-]+=)[^&#]+|(?<=\w\/)[\w=%-]{24,}(?=[/?#]|$))/;
/** A path, a flag or a small number is no token, whatever its name. */
const HARMLESS = /^([~.]*\/|true$|false$|null$|\d{1,6}$)/;
const NETWORK_ADVICE = {
  "npx bunx pnpx uvx pipx dnx":
    "its command needs your package registry and the server may need more, so list those hosts in its `network`",
  "docker podman": "a container cannot start in a sandbox; if you trust the server, give it `isolated: false`",
};
/** A setting of a server with such a name may limit it. */
const BOUND = /read_?only|allow|approve|deny|block|(in|ex)clude|disabled.|sandbox/i;

const toVariableName = (text: string): string => toName(text).replaceAll("-", "_").replace(/^\d/, "_$&").toUpperCase();
const toReference = (name: string, fallback?: string): string =>
  `\${{ env.${name}${fallback === undefined ? "" : ` || '${fallback.replaceAll("'", "''")}'`} }}`;
const isSecretLabel = (label: string): boolean =>
  holdsSecret(label) || /passw|secret|token|credential|^x-(\w+-)*auth$/i.test(label);
const looksSecret = (text: string): boolean => findKeys(text).length > 0 || isRandom(text);

/** Converts the values of one server, and takes its literal tokens out. */
class ServerValues {
  constructor(
    private readonly name: string,
    private readonly server: Fields,
  ) {}

  /** `label` is the name under which the value is given, such as that of a header or an option. */
  convert(text: string, label: string, variable = toVariableName(`${this.name} ${label}`)): string {
    const isSecret = isSecretLabel(label);
    const convertLiteral = (literal: string): string => {
      const [, scheme = "", rest = ""] = /^((?:Bearer|Basic|Token) +)?([\s\S]*)$/i.exec(literal) ?? [];
      const isWhole = literal === text && !HARMLESS.test(rest);
      const isToken = rest && (isSecret ? isWhole || looksSecret(rest) : findKeys(rest).length > 0);
      return isToken ? scheme + this.#replaceToken(label, variable) : this.#replaceInnerTokens(literal);
    };
    const convertVariable = ([whole, expression, braced, fallback, prefixed, bare]: RegExpExecArray): string => {
      const name = expression ?? braced ?? prefixed ?? bare ?? "";
      const isTokenDefault = fallback && (isSecret || holdsSecret(name) || looksSecret(fallback));
      if (isTokenDefault) this.#replaceToken(label, name);
      if (/^(CLAUDE_\w+|workspace\w+|userHome)$/.test(name) || whole.startsWith("${input:"))
        this.server.lose(label, `the other tool gave ${whole}; set the variable ${toVariableName(name)}, or write the value`);
      return toReference(/^[A-Z_]\w*$/.test(name) ? name : toVariableName(name), isTokenDefault ? undefined : fallback);
    };
    return toTemplate(text, VARIABLE, convertVariable, convertLiteral);
  }

  /** An address may have a token as its user or password, in its query, or as a part of its path. */
  convertAddress(url: string, label: string): string {
    const parts = url.split(ADDRESS_PART);
    const converted = parts.map((part, index) => {
      const before = index % 2 ? (parts[index - 1] ?? "") : "";
      if (before.endsWith(":")) return this.convert(part, "password");
      if (before.endsWith("/") && /\d/.test(part)) return this.convert(part, "token");
      return this.convert(part, /([\w.-]+)=$/.exec(before)?.[1] ?? label);
    });
    return converted.join("");
  }

  /** Converts the value of a variable, a header or an argument. */
  convertValue(text: string, label: string, variable?: string): string {
    const isAddress = /^\w[\w+]*:\/\//.test(text) && !holdsSecret(label);
    return isAddress ? this.convertAddress(text, label) : this.convert(text, label, variable);
  }

  /** An argument may be `--token=X`, `TOKEN=X` or `Authorization: X`, or the value of the option before it. */
  convertArgument(argument: string, previous = ""): string {
    const [, prefix = "", label, value = ""] = /^(-{0,2}([\w-]+)(?:=|:(?!\/\/) ?))(.+)$/.exec(argument) ?? [];
    if (label) return prefix + this.convertValue(value, label);
    const isOptionValue = /^--?[\w-]+$/.test(previous) && !argument.startsWith("-");
    return this.convertValue(argument, isOptionValue ? previous.replace(/^-+/, "") : "args");
  }

  /** A value may itself hold settings, as JSON and connection strings do. */
  #replaceInnerTokens(text: string): string {
    let from = 0;
    let converted = "";
    for (const { 0: before, 1: label = "", 2: value = "", index } of text.matchAll(INNER_VALUE)) {
      const start = index + before.length;
      if (start < from || !isSecretLabel(label) || HARMLESS.test(value) || /^(Bearer|Basic|Token)\s*$/.test(value)) continue;
      converted += asLiteral(text.slice(from, start)) + this.#replaceToken(label, toVariableName(`${this.name} ${label}`));
      from = start + value.length;
    }
    return converted + asLiteral(text.slice(from));
  }

  #replaceToken(label: string, variable: string): string {
    this.server.lose(label, `a literal token was left out; put it in the variable ${variable}, for example in .env`);
    return toReference(variable);
  }
}

function convertCommand(server: Fields, values: ServerValues, { projectPath }: Source): JsonObject | undefined {
  const words = [...asStrings(server.take("command", "cmd")), ...asStrings(server.take("args"))];
  // A server starts in the folder of its file in odd, and in the project elsewhere.
  const located = words.map((word) => (SCRIPT.test(word) ? path.posix.join(projectPath, word) : word));
  const [command, ...args] = located.map((word, index) => values.convertArgument(word, located[index - 1]));
  if (!command) return undefined;

  const env: JsonObject = {};
  for (const [name, value] of Object.entries(asObject(server.take("env", "envs", "environment")))) {
    const text = asString(value) ?? "";
    if (!/^[A-Za-z_]\w*$/.test(name))
      server.lose(`env.${name}`, "this is not the name of a variable; see how else the server takes it");
    // Copilot's coding agent takes the name of a secret in place of a value.
    else env[name] = /^COPILOT_MCP_\w+$/.test(text) ? toReference(text) : values.convertValue(text, name, name);
  }
  for (const name of asStrings(server.take("env_keys"))) env[name] = toReference(name);

  const advice = lookUp(NETWORK_ADVICE, command) ?? "if it needs any hosts, list them in its `network`";
  server.lose("network", `the server is left without a network: ${advice}`);
  return { command, args, env };
}

function convertAddress(server: Fields, values: ServerValues): JsonObject | undefined {
  const url = server.text("url", "uri", "serverUrl", "httpUrl");
  if (!url) return undefined;
  const headers = mapValues(asObject(server.take("headers")), (value, name) => values.convert(asString(value) ?? "", name));
  const login = server.take("oauth", "auth");
  const { clientId, callbackPort } = asObject(login);
  const auth = clientId || callbackPort ? { client_id: clientId, callback_port: callbackPort } : "oauth";
  if (asObject(login).clientSecret)
    server.lose("oauth.clientSecret", "put it in a variable, and name that in `auth.client_secret`");
  return { url: values.convertAddress(url, "url"), headers, auth: login ? auth : undefined };
}

/** Gives the agent a server, with the further `settings`, unless it is turned off or is of a kind that odd lacks. */
export function addServer(rights: Rights, written: string, server: Fields, source: Source, settings: JsonObject = {}): void {
  // An empty list allows no tool, except in goose's `available_tools`.
  const listed = server.take("tools", "allowed");
  const tools = asStrings(listed ?? server.take("available_tools"));
  if (server.take("disabled") === true || server.take("enabled") === false || (listed && !tools.length))
    return void server.lose("enabled", "the server is turned off or has no tool, so it is left out");
  let name = toName(written) || "server";
  while (Object.hasOwn(rights.mcp, name)) name += "2";
  const values = new ServerValues(name, server);
  const type = server.text("type", "transport", "transport_type") === "sse" ? "sse" : undefined;
  const entry = convertAddress(server, values) ?? convertCommand(server, values, source);
  if (!entry) return void server.lose("command", "the server has neither a command nor an address; add it under `mcp` with one");
  rights.mcp[name] = { type: entry.url && type, ...entry, tools: tools.includes("*") ? undefined : tools, ...settings };
  if (server.loseBounds(BOUND)) rights.askFirst([`${name}__*`]);
  server.loseRest({}, "odd has no such setting for a server; see whether it starts without it");
}

/** Adds the servers of a mapping from their names. */
export function addServers(rights: Rights, servers: Fields, source: Source): void {
  for (const name of servers.unread) addServer(rights, name, servers.open(name), source);
}

/** Keeps of each server only the tools that `wanted` names, where `*` is every server or tool. The other servers are losses. */
export function keepServerTools({ mcp }: Rights, wanted: [server: string, tool: string][], source: Fields): void {
  for (const [name, server] of Object.entries(mcp)) {
    const own = asStrings(server.tools);
    const named = wanted.flatMap(([each, tool]) => (each === name || each === "*" ? tool : []));
    if (named.includes("*")) continue;
    server.tools = named.filter((tool) => !own.length || own.includes(tool));
    if (asStrings(server.tools).length) continue;
    delete mcp[name];
    source.lose(name, "`tools` names no tool of this server, so the server is left out");
  }
}
