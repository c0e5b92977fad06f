import { type AgentDefinition, listAgentTree } from "../../config/agent-config.js";
import { loadAgent } from "../../config/load.js";
import { Variables } from "../../config/variables.js";
import { listOAuthServers, resolveOAuthServer } from "../../runtime/connections/mcp-oauth.js";
import { buildHttpAddress } from "../../runtime/connections/mcp-servers.js";
import { listWritable } from "../../runtime/guards/sandboxes.js";
import { createRedactor } from "../../runtime/guards/secrets.js";
import { logIn } from "../../tools/mcp/oauth/login.js";
import { LoginFile } from "../../tools/mcp/oauth/login-file.js";
import { toMilliseconds } from "../../util/duration.js";
import { UserError } from "../../util/errors.js";
import { unique } from "../../util/json.js";
import { openInBrowser } from "../browser.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { createLoadContext } from "../context.js";

type ResolvedServer = ReturnType<typeof resolveOAuthServer>;

/** The servers that the command line means. Those that share a login count once. */
async function selectServers(args: Arguments): Promise<{ agent: AgentDefinition; servers: ResolvedServer[] }> {
  const [file = "", wanted] = args.words;
  const context = createLoadContext(args);
  const agent = await loadAgent(file, context);
  const all = listOAuthServers(agent);
  const named = all.filter(({ name }) => wanted === undefined || name === wanted);
  if (!named.length) {
    const others = unique(all.map(({ name }) => name)).join(", ");
    const fix = others ? `These have it: ${others}.` : "Add `auth: oauth` to the server under `mcp`.";
    throw new UserError(`${file} has no MCP server ${wanted === undefined ? "" : `"${wanted}" `}with \`auth\`.`, fix);
  }
  for (const { name } of named.filter(({ grant }) => grant === "client_credentials"))
    stderr.lines([`${name} has no login: with client_credentials, each run gets a token by itself.`]);

  const variables = await Variables.load(process.env, context.cwd, args.text("env-file"));
  const configs = listAgentTree(agent).map(({ config }) => config);
  const redactor = createRedactor(configs, variables);
  const policy = await context.loadPolicy?.();
  const resolved = named
    .filter(({ grant }) => grant !== "client_credentials")
    .map((declared) => resolveOAuthServer(declared, variables, redactor, context.cwd, policy));
  return { agent, servers: [...new Map(resolved.map((each) => [new LoginFile(each.server).path, each])).values()] };
}

export async function loginCommand(args: Arguments): Promise<number> {
  const { agent, servers } = await selectServers(args);
  for (const { server, config } of servers) {
    const { name, env, redactor } = server;
    await logIn(server, {
      connection: { name, redactor, timeoutMs: toMilliseconds(config.timeout), address: buildHttpAddress(name, config, env) },
      open(url) {
        stderr.lines([`To log in to ${name}, open this address:`]);
        stdout.lines([url.href]);
        openInBrowser(url, env, listWritable(agent, {}), () => stderr.lines(["No browser could be started. Open it yourself."]));
      },
    });
    stderr.lines([`Logged in to ${name}.`]);
  }
  return EXIT.done;
}

export async function logoutCommand(args: Arguments): Promise<number> {
  for (const { server } of (await selectServers(args)).servers) {
    const wasLoggedIn = await new LoginFile(server).remove();
    stderr.lines([wasLoggedIn ? `Logged out of ${server.name}.` : `There was no login for ${server.name}.`]);
  }
  return EXIT.done;
}
