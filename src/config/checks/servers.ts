import type { Problems } from "../diagnostic.js";
import type { CheckContext } from "../reader.js";
import type { Node } from "../yaml/node.js";

/** This matches `${NAME}` and `${NAME:-default}` as in .mcp.json, and the `${env:NAME}` of editors. */
const FOREIGN_VARIABLE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^{}']*))?\}/g;

/** Runs before the schema's check, which takes out a `url` that starts with such a variable. */
export function warnOfForeignVariables(tree: Node, problems: Problems): void {
  for (const server of tree.valuesAt("mcp")) {
    for (const key of ["env", "headers", "url"]) {
      server.get(key)?.walk(({ place }, text) => {
        for (const [, name, fallback] of text.matchAll(FOREIGN_VARIABLE)) {
          // A default may be a secret, so it is not quoted.
          const hint = `write \${{ env.${name}${fallback === undefined ? "" : " || 'default'"} }}`;
          problems.warning(place, "foreign-variable", `\${${name}} is not filled in: the server gets it as it is written`, hint);
        }
      });
    }
  }
}

function checkTransport(name: string, server: Node, problems: Problems): undefined {
  const [hasCommand, hasUrl] = ["command", "url"].map((key) => server.get(key) !== undefined);
  if (hasCommand === hasUrl) {
    const message = `the server "${name}" has ${hasUrl ? "both a command and a url" : "neither a command nor a url"}`;
    return problems.error(server, "invalid-server", message, "give `command` for stdio, or `url` for HTTP");
  }
  const forOtherKind = `is for a server with a ${hasUrl ? "command" : "url"}`;
  for (const key of hasUrl ? ["args", "env", "isolated", "network"] : ["headers", "auth", "oauth"]) {
    const stray = server.get(key)?.keyPlace;
    if (stray) problems.error(stray, "invalid-server", `"${key}" ${forOtherKind}`, "take it out");
  }
  const type = server.get("type");
  if (type && !type.text.includes("${{") && (type.value === "stdio") === hasUrl)
    problems.error(type, "invalid-server", `the type "${type.value}" ${forOtherKind}`, "take it out");
  const network = hasCommand && server.get("isolated")?.value === false && server.get("network");
  const message = "`network` cannot bound a server with `isolated: false`";
  if (network) problems.error(network, "invalid-server", message, "take out one of the two");
}

function checkAuth(server: Node, problems: Problems): void {
  const oauth = server.get("oauth");
  const auth = server.get("auth") ?? oauth;
  if (!auth || !server.get("url")) return;
  if (oauth && oauth !== auth) {
    const hint = "take out `oauth`, and write its keys under `auth` as client_id and callback_port";
    problems.error(oauth, "invalid-auth", "`oauth` is another spelling of `auth`", hint);
  }
  const isForClient = auth.get("grant")?.value === "client_credentials";
  const needed = isForClient ? ["client_id", "client_secret"] : auth.get("client_secret") ? ["client_id"] : [];
  const missing = needed.filter((key) => !auth.get(key)).join(" and ");
  if (missing) {
    const message = `${isForClient ? "the grant client_credentials" : "a client_secret"} needs a ${missing}`;
    problems.error(auth, "invalid-auth", message, "add what the server's operator gave you when the client was registered");
  }
  const [, header] = server.entriesAt("headers").find(([name]) => name.toLowerCase() === "authorization") ?? [];
  if (header)
    problems.error(header.keyPlace, "invalid-auth", "`auth` sets this header too", "take out either the header or `auth`");
}

export function checkServers({ tree, problems, trusts }: CheckContext): void {
  for (const [name, server] of trusts("mcp") ? tree.entriesAt("mcp") : []) {
    checkTransport(name, server, problems);
    checkAuth(server, problems);
  }
}
