import path from "node:path";
import { type AgentDefinition, familyOf, hasWritingTools, scriptsOf } from "../config/agent-config.js";
import { namedScriptsOf } from "../config/named-scripts.js";
import type { Variables } from "../config/variables.js";
import type { Launch } from "../core/events.js";
import { linksOnTheWay } from "../sandbox/files/held-links.js";
import { statOf } from "../sandbox/files/hidden.js";
import { barePolicy, linksAmong, narrow, type Policy, realPath, realPaths } from "../sandbox/policy.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { once } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { isInside } from "../util/paths.js";
import type { Host } from "./context.js";

export const folderOf = (agent: AgentDefinition): string => realPath(path.dirname(agent.file)) ?? path.dirname(agent.file);

export function realRoot(root: string): string {
  const real = realPath(root);
  if (real && statOf(real)?.isDirectory()) return real;
  const fix = "Create it, or mend sandbox.root (which is relative to the agent file) or --root.";
  throw new UserError(`The sandbox root ${root} ${real ? "is not a folder" : "does not exist"}.`, fix);
}

/** The files that say what the agent is, with the scripts that its hooks, checks and tools name in its folder. */
function definingFiles(agent: AgentDefinition): string[] {
  const scriptFiles = namedScriptsOf(agent).filter((file) => statOf(file)?.isFile());
  return [...agent.sources, ...agent.skills.map((skill) => skill.folder), ...scriptFiles];
}

/** All that the agents of a run can write. A sub-agent has no more than its caller. */
export function listWritable(top: AgentDefinition, launch: Launch): string[] {
  if (!familyOf(top).some(({ config }) => hasWritingTools(config))) return [];
  const { root, read_only, write } = top.config.sandbox;
  return realPaths([...(read_only ? [] : [launch.root ?? root]), ...write]);
}

/** Where ODD_HOME is also the user's own folder, as the root or around an agent, only odd's folders in it can be hidden. */
function listOwnFolders({ folder, runsFolder, claimsFolder }: Host["store"], top: AgentDefinition, root: string): string[] {
  const real = realPath(folder) ?? folder;
  const isShared = real === root || familyOf(top).some((agent) => isInside(folderOf(agent), real));
  return [...(isShared ? [] : [real]), runsFolder, claimsFolder];
}

/** The sandboxes of one run: one for each different policy. */
export class Sandboxes {
  readonly root: string;
  readonly #byPolicy = new Map<string, Sandbox>();
  readonly #shared: Pick<Policy, "root" | "guarded" | "guardedLinks" | "concealed">;

  constructor(
    top: AgentDefinition,
    private readonly launch: Launch,
    private readonly variables: Variables,
    private readonly host: Host,
    /** The files that odd may run outside the sandbox. */
    outsideFiles: readonly string[] = [],
  ) {
    const { store } = host;
    this.root = realRoot(launch.root ?? top.config.sandbox.root);
    const defining = [...familyOf(top).flatMap(definingFiles), ...outsideFiles];
    this.#shared = {
      root: this.root,
      guarded: realPaths(defining),
      guardedLinks: linksOnTheWay(defining),
      concealed: realPaths([...listOwnFolders(store, top, this.root), ...(variables.file ? [variables.file] : [])]),
    };
  }

  for(agent: AgentDefinition, caller?: Sandbox): Sandbox {
    const asked = this.#policyOf(agent, caller?.policy);
    const granted = caller ? narrow(caller.policy, asked) : asked;
    const skills = agent.skills.map((skill) => skill.folder);
    return this.#obtain({ ...granted, read: realPaths([...granted.read, ...skills]) }, caller);
  }

  /** For MCP servers that are not isolated. */
  readonly outside = once((): Sandbox => this.#obtain({ ...barePolicy(this.root, "none"), network: true }));

  async close(): Promise<void> {
    // Sub-agents first: the last to close takes away what was put into the repository.
    for (const sandbox of [...this.#byPolicy.values()].reverse()) await sandbox.close();
  }

  #obtain(policy: Policy, caller?: Sandbox): Sandbox {
    const key = JSON.stringify(policy);
    const { env, home, store } = this.host;
    const sandbox = this.#byPolicy.get(key) ?? new Sandbox(policy, { env, home, claimsFolder: store.claimsFolder }, caller);
    this.#byPolicy.set(key, sandbox);
    return sandbox;
  }

  #policyOf(agent: AgentDefinition, caller?: Policy): Policy {
    const { sandbox } = agent.config;
    const [read, write] = [realPaths(sandbox.read), realPaths(sandbox.write)];
    return {
      ...this.#shared,
      readOnly: sandbox.read_only,
      read,
      write,
      scripts: realPaths(this.#scriptFolders(agent)),
      links: linksAmong([...sandbox.read, ...sandbox.write]),
      hide: [sandbox.hide],
      protect: sandbox.protect.length ? [{ patterns: sandbox.protect, trees: [this.root, ...read, ...write] }] : [],
      network: sandbox.network,
      env: this.#variablesOf(sandbox.env, caller),
      isolation: this.launch.isolation ?? sandbox.isolation,
    };
  }

  /** The agent's folder, if it has commands of its own. One that holds the home or the root is shown only if they name it. */
  #scriptFolders(agent: AgentDefinition): string[] {
    const scripts = scriptsOf(agent.config);
    const servers = Object.entries(agent.config.mcp).flatMap(
      ([name, { isolated }]) => (isolated && agent.mcpFolders[name]) || [],
    );
    const showsMuch = [this.host.home, this.root].some((inner) => isInside(inner, folderOf(agent)));
    const isNeeded = showsMuch ? scripts.some((script) => script.includes("ODD_AGENT_DIR")) : scripts.length > 0;
    return [...(isNeeded ? [folderOf(agent)] : []), ...servers];
  }

  /** A sub-agent is passed only what its caller was. */
  #variablesOf(entries: string[], caller: Policy | undefined): Record<string, string> {
    const pairs = entries.flatMap((entry) => {
      const [name = "", ...set] = entry.split("=");
      const value = set.length ? set.join("=") : caller ? caller.env[name] : this.variables.get(name);
      return value === undefined ? [] : [[name, value]];
    });
    return Object.fromEntries(pairs);
  }
}
