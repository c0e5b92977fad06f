import { listModelAgents, listToolNames, type McpConfig, type ModelAgent, sharesSandbox } from "../../config/agent-config.js";
import { fillVariables } from "../../config/fill-variables.js";
import type { Variables } from "../../config/variables.js";
import { type Isolation, MAIN } from "../../core/events.js";
import type { Tool } from "../../core/tool.js";
import { fill, findExpressions, listVariables } from "../../expressions/template.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { HttpAddress } from "../../tools/mcp/connection.js";
import type { Listing } from "../../tools/mcp/listing.js";
import type { McpServer, McpServerOptions } from "../../tools/mcp/server.js";
import { isOffered, mcpTool, nameTools } from "../../tools/mcp/tools.js";
import { toMilliseconds } from "../../util/duration.js";
import type { Environment } from "../../util/environment.js";
import { realPath } from "../../util/files.js";
import type { OutsideCode, OutsideCommand } from "../guards/outside-code.js";
import type { Sandboxes, ServerCode } from "../guards/sandboxes.js";
import type { Inputs } from "../inputs.js";
import type { PreparedAgent } from "../prepare.js";
import { identifyClient, parseServerUrl } from "./mcp-oauth.js";
import { findServerCode } from "./server-code.js";

/** Without these variables, a runner that has no network retries for a minute before it says so. */
const OFFLINE = { npm_config_offline: "true", UV_OFFLINE: "1" };

/** A server as an agent declares it, with its variables filled in. */
type Declared = { agent: ModelAgent; name: string; config: McpConfig };
type Served = { tools: Tool[]; warnings: string[] };
type Started = Declared & Listing & { server: McpServer };

/** A server, from its start until the last agent that needs it has ended. */
interface Shared {
  /** Agents share a server if its configuration and its sandbox are the same. One that failed to start has no key. */
  key?: string;
  sandbox?: Sandbox;
  /** The threads of the agents that need it. */
  users: Set<string>;
  stop: AbortController;
  started?: Promise<Started>;
  server?: McpServer;
}

/** Lists an agent's servers. Throws if a variable is missing. */
export function resolveServers(agent: ModelAgent, variables: Variables, inputs: Inputs): Declared[] {
  for (const { url, command, args, env, headers, auth } of Object.values(agent.config.mcp)) {
    variables.refuseRedirect(listVariables([url, command]), listVariables([headers, env, args, auth]));
  }
  const { mcp } = fillVariables({ mcp: agent.config.mcp }, variables, inputs);
  return Object.entries(mcp).map(([name, config]) => ({ agent, name, config }));
}

const listArguments = ({ command = "", args = [] }: McpConfig): string[] => [command, ...args];

function describeServer({ agent, name, config }: Declared): OutsideCommand {
  const cwd = agent.mcpFolders[name] ?? "";
  return { label: `The MCP server "${name}"`, run: listArguments(config), cwd, env: config.env, canBeIsolated: true };
}

/** Lists those of the servers that odd starts outside the sandbox of the agent's commands. */
export function listOutsideServers(servers: Declared[], isolation: Isolation): OutsideCommand[] {
  return servers.flatMap(({ agent, name, config }) => {
    if (config.url || sharesSandbox(config)) return [];
    const hasMoreRights = config.isolated === false || config.network || listVariables(agent.config.mcp[name]).length > 0;
    return { ...describeServer({ agent, name, config }), isHarmless: isolation === "required" && !hasMoreRights };
  });
}

const isIsolated = ({ url, isolated }: McpConfig): boolean => !url && isolated !== false;

const describeIsolation = (name: string): string =>
  `It is isolated. List the hosts that it needs in mcp.${name}.network, as in \`network: [registry.example.com]\`, and its data ` +
  "in sandbox.read or sandbox.write. Or give it all of your rights with `isolated: false`.";

export function buildHttpAddress(name: string, { url, headers, type }: McpConfig, env: Environment): HttpAddress {
  return { url: parseServerUrl(name, url), headers, env, isSse: type === "sse" };
}

/** The MCP servers of one run. Agents that work at the same time share them. */
export class McpServers {
  readonly #running = new Set<Shared>();
  /** The servers that are ending. A new one waits for them, since it may need the same port or files. */
  #ending: Promise<unknown> = Promise.resolve();
  /** Each server's code is found before any command runs, since a command can replace a link on the way to it. */
  readonly #code = new Map<McpConfig, ServerCode>();
  #isClosed = false;

  constructor(
    private readonly prepared: PreparedAgent,
    private readonly sandboxes: Sandboxes,
    private readonly outsideCode: OutsideCode,
  ) {
    for (const agent of listModelAgents(prepared.top)) {
      for (const [name, written] of Object.entries(agent.config.mcp)) {
        if (!isIsolated(written)) continue;
        // Inputs are left out, so that whoever gives them cannot choose what the server sees.
        const run = listArguments(written)
          .filter((word) => findExpressions(word).every(({ scope }) => scope === "env"))
          .map((word) => fill(word, ({ name, fallback }) => prepared.variables.get(name) ?? fallback ?? ""));
        this.#code.set(written, findServerCode(run, agent.mcpFolders[name] ?? "", sandboxes.machine.home));
      }
    }
  }

  /** Starts the agent's servers in parallel. Returns their tools, and warnings. They run until `thread` is released. */
  async startFor(agent: ModelAgent, inputs: Inputs, sandbox: Sandbox, thread = MAIN): Promise<Served> {
    const { policy, variables } = this.prepared;
    policy?.requireServers(agent, variables, inputs);
    const starting = resolveServers(agent, variables, inputs).map((declared) => this.#start(declared, sandbox, thread));
    const taken = new Set(listToolNames(agent.config));
    const tools: Tool[] = [];
    const warnings: string[] = [];
    for (const { name, config, server, tools: listed, leftOut } of await Promise.all(starting)) {
      const offered = new Map(listed.filter((tool) => isOffered(name, tool.name, config.tools)).map((tool) => [tool.name, tool]));
      const names = nameTools(name, [...offered.keys()], taken);
      for (const [original, tool] of offered) tools.push(mcpTool(names.get(original) ?? original, tool, server));
      for (const given of names.values()) taken.add(given);
      for (const tool of leftOut.filter((each) => isOffered(name, each.name, config.tools))) {
        warnings.push(`The tool "${tool.name}" of the MCP server "${name}" is left out: ${tool.reason}.`);
      }
      const unmatched = config.tools?.find((pattern) => !listed.some((tool) => isOffered(name, tool.name, [pattern])));
      if (unmatched)
        warnings.push(`"${unmatched}" in mcp.${name}.tools matches none of: ${listed.map((tool) => tool.name).join(", ")}.`);
    }
    return { tools, warnings };
  }

  /** Ends the servers that only this thread still needed. An `heir` takes them over instead, and gives up those that it had. */
  async release(thread: string, heir?: string): Promise<void> {
    for (const { users } of this.#running) {
      if (heir) users.delete(heir);
      if (users.delete(thread) && heir) users.add(heir);
    }
    const unused = [...this.#running].filter(({ users }) => !users.size);
    if (unused.length) await this.#end(unused);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#end([...this.#running]);
  }

  #end(ended: Shared[]): Promise<unknown> {
    for (const shared of ended) {
      this.#running.delete(shared);
      shared.stop.abort();
    }
    const closing = Promise.all(ended.map(({ server }) => server?.close()));
    const earlier = this.#ending;
    this.#ending = Promise.allSettled([earlier, closing]);
    return Promise.all([earlier, closing]);
  }

  #start(declared: Declared, commands: Sandbox, thread: string): Promise<Started> {
    if (this.#isClosed) return Promise.reject(new Error("The run has ended."));
    const { agent, name, config } = declared;
    const sandbox = isIsolated(config) ? commands : undefined;
    const key = JSON.stringify([agent.mcpFolders[name], name, config]);
    const known = [...this.#running].find((each) => each.key === key && each.sandbox === sandbox);
    const shared: Shared = known ?? { key, sandbox, users: new Set(), stop: new AbortController() };
    this.#running.add(shared);
    shared.users.add(thread);
    shared.started ??= this.#launch(declared, commands, shared).catch((error: unknown) => {
      shared.key = undefined;
      throw error;
    });
    return shared.started;
  }

  async #launch(declared: Declared, sandbox: Sandbox, shared: Shared): Promise<Started> {
    const { name, config } = declared;
    const { signal } = shared.stop;
    await this.#ending;
    const { variables, redactor, tokenSources } = this.prepared;
    const address = config.url
      ? { ...buildHttpAddress(name, config, variables.env), tokens: tokenSources.get(identifyClient(config)) }
      : await this.#placeProcess(declared, sandbox);
    const { McpServer } = await import("../../tools/mcp/server.js");
    signal.throwIfAborted();
    const startHint = isIsolated(config) ? describeIsolation(name) : undefined;
    const server = new McpServer({ name, timeoutMs: toMilliseconds(config.timeout), redactor, address, startHint });
    shared.server = server;
    return { ...declared, server, ...(await server.start(signal)) };
  }

  async #placeProcess({ agent, name, config }: Declared, commands: Sandbox): Promise<McpServerOptions["address"]> {
    const run = listArguments(config);
    const cwd = realPath(agent.mcpFolders[name] ?? "");
    if (sharesSandbox(config)) return { sandbox: commands, command: { run, cwd, env: config.env } };
    const env = this.outsideCode.checkBeforeStart(describeServer({ agent, name, config }));
    const code = this.#code.get(agent.config.mcp[name] as McpConfig);
    if (code) await commands.start();
    if (!code || !commands.isIsolated) return { sandbox: this.sandboxes.outside(), command: { run, cwd, env } };
    const network = Array.isArray(config.network)
      ? config.network.length > 0 && config.network.map((host) => host.toLowerCase())
      : config.network;
    const sandbox = this.sandboxes.forServer(name, commands, code, network);
    return { sandbox, command: { run, cwd, env: { ...(!sandbox.spec.network && OFFLINE), ...env } } };
  }
}
