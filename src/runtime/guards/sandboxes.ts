import path from "node:path";
import {
  type AgentDefinition,
  hasAccess,
  hasWritingTools,
  isWorkflow,
  listAgentTree,
  listScripts,
  listSkills,
  sharesSandbox,
} from "../../config/agent-config.js";
import type { AgentPolicy, ReachedPaths } from "../../config/agent-policy.js";
import { listNamedFolders, listNamedScripts, listScriptPackages } from "../../config/named-scripts.js";
import type { Variables } from "../../config/variables.js";
import type { RunSettings } from "../../core/events.js";
import type { Redactor } from "../../core/redact.js";
import { readUserAuthorities } from "../../sandbox/certificates.js";
import { Activity } from "../../sandbox/files/activity.js";
import { escapePattern } from "../../sandbox/files/patterns.js";
import { linksOnTheWay } from "../../sandbox/files/protected-links.js";
import { type Machine, Sandbox } from "../../sandbox/sandbox.js";
import { bareSpec, listExceptions, narrow, type ProtectList, type SandboxSpec } from "../../sandbox/spec.js";
import { once } from "../../util/async.js";
import { UserError } from "../../util/errors.js";
import { ExclusiveLock } from "../../util/exclusive-lock.js";
import { isInside, realPath, realPaths, relativePath, resolveLinks, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import type { MachineContext } from "../context.js";
import { AgentFolders } from "./agent-folders.js";
import { resolveCredentials } from "./credentials.js";
import { getWorkingRoot, listLoginFolders, locateWritePaths, moveIntoCopy, resolveDeclaredPaths } from "./declared-paths.js";
import { redactGitCredentials } from "./git-credentials.js";

export const getAgentFolder = (agent: AgentDefinition): string => realPath(path.dirname(agent.file)) ?? path.dirname(agent.file);

export function realRoot(root: string): string {
  const real = realPath(root);
  if (real && tryStat(real)?.isDirectory()) return real;
  const fix = "Create it, or fix sandbox.root (which is relative to the agent file) or --root.";
  throw new UserError(`The sandbox root ${root} ${real ? "is not a folder" : "does not exist"}.`, fix);
}

/** The default root is the current folder. In the home folder, that would hand over every key and every other project. */
function requireChosenRoot(top: AgentDefinition, settings: RunSettings, root: string, home: string): void {
  if (settings.root || settings.copy || top.tree.get("sandbox", "root") || !isInside(realPath(home) ?? home, root)) return;
  const touchesFiles = ({ config }: AgentDefinition): boolean =>
    hasWritingTools(config) || hasAccess(config, "read") || hasAccess(config, "list");
  if (!listAgentTree(top).some(touchesFiles)) return;
  throw new UserError(
    `The agent sets no root, and the current folder ${root} would give it all of your home folder.`,
    "Start it in a project's folder, or choose a root with sandbox.root or --root. `--root .` allows this one.",
  );
}

const listSkillFolders = (agent: AgentDefinition): string[] => listSkills(agent).map((skill) => skill.folder);

/** The files that say what the agent is, with the scripts that its hooks, checks and tools name in its folder. */
function listDefinitionFiles(agent: AgentDefinition): string[] {
  const scripts = listNamedScripts(agent).filter((file) => tryStat(file)?.isFile());
  return [...agent.sources, ...(agent.policyFiles ?? []), ...listSkillFolders(agent), ...scripts, ...listScriptPackages(agent)];
}

/** An agent that made one of these folders would replace its own base for the next run. */
function protectNearerPackages({ nearerPackages }: AgentDefinition, trees: string[]): ProtectList[] {
  return trees.flatMap((tree) => {
    const names = nearerPackages.filter((folder) => isInside(folder, tree)).map((folder) => relativePath(tree, folder));
    return names.length ? [{ patterns: names.map((name) => `/${escapePattern(name)}/`), trees: [tree] }] : [];
  });
}

/** All that the agents of a run can write. A sub-agent has no more than its caller. */
export function listWritable(top: AgentDefinition, settings: RunSettings): string[] {
  if (!listAgentTree(top).some(({ config }) => hasWritingTools(config))) return [];
  const root = top.config.sandbox.read_only ? [] : [getWorkingRoot(top, settings)];
  return realPaths([...root, ...resolveDeclaredPaths(top, settings).write]);
}

/** Where ODD_HOME is also the user's own folder, as the root or around an agent, only odd's folders in it can be hidden. */
function listOwnFolders(store: MachineContext["store"], agents: AgentDefinition[], root: string): string[] {
  const isShared = store.folder === root || agents.some((agent) => isInside(getAgentFolder(agent), store.folder));
  return [...(isShared ? [store.workspacesFolder, store.acceptedFolder] : [store.folder]), store.runsFolder, store.locksFolder];
}

/** The real paths of the code that an MCP server sees. */
export interface ServerCode {
  /** The scripts and projects outside the server's folder that its command line names. A policy bounds these. */
  named: string[];
  /** The server's folder, and the installed packages that its code can import. */
  implied: string[];
}

/** The part of a `PreparedAgent` that is needed here. */
type Prepared = { variables: Variables; redactor: Redactor; policy?: AgentPolicy; requirePaths?(reached: ReachedPaths): void };

/** The sandboxes of one run: one for each different spec. */
export class Sandboxes {
  readonly root: string;
  /** Where ODD_HOME's claims really are. */
  readonly locksFolder: string;
  readonly machine: Machine;
  readonly activity = new Activity();
  /** A step with a credential runs alone. Other scripts and agents share this. */
  readonly lock = new ExclusiveLock();
  /** These are resolved before any command runs: by the time that a sub-agent starts, a link on the way may have been replaced. */
  readonly #folders = new Map<AgentDefinition, { skills: string[]; scripts: string[] }>();
  readonly #packageGuards: ProtectList[];
  readonly #bySpec = new Map<string, Sandbox>();
  readonly #shared: Pick<SandboxSpec, "root" | "copiedFrom" | "alwaysProtected" | "protectedLinks" | "alwaysHidden">;

  constructor(
    top: AgentDefinition,
    private readonly settings: RunSettings,
    private readonly prepared: Prepared,
    private readonly runtime: MachineContext,
    /** The files that odd may run outside the sandbox. */
    outsideFiles: readonly string[] = [],
  ) {
    const { store, env, home } = runtime;
    this.root = realRoot(getWorkingRoot(top, settings));
    requireChosenRoot(top, settings, this.root, home);
    this.locksFolder = realPath(store.locksFolder) ?? store.locksFolder;
    // The certificates are read before any command runs, since their files may lie in the root.
    const authorities = Object.keys(top.config.sandbox.credentials).length ? readUserAuthorities(env) : undefined;
    const agents = listAgentTree(top);
    const ownFolders = unique(agents.map((agent) => resolveLinks(moveIntoCopy(getAgentFolder(agent), settings))));
    const writable = listWritable(top, settings);
    const isReachable = (folder: string): boolean => writable.some((tree) => isInside(folder, tree) || isInside(tree, folder));
    const oddFiles = new AgentFolders(ownFolders.filter(isReachable), this.root);
    this.machine = { env, home, locksFolder: this.locksFolder, authorities, activity: this.activity, oddFiles };
    this.machine.onGitSettings = (found) => redactGitCredentials(found, prepared.redactor);
    for (const agent of agents)
      this.#folders.set(agent, { skills: realPaths(listSkillFolders(agent)), scripts: realPaths(this.#scriptFolders(agent)) });
    const { read, write } = resolveDeclaredPaths(top, settings);
    this.#packageGuards = protectNearerPackages(top, [this.root, ...write]);
    const variablesFile = prepared.variables.file ? [prepared.variables.file] : [];
    const defining = [...agents.flatMap(listDefinitionFiles), ...(settings.copy?.protect ?? []), ...outsideFiles];
    const agentFolders = [...this.#folders.values()].flatMap(({ scripts, skills }) => [...scripts, ...skills]);
    const logins = listLoginFolders(runtime.env, [this.root, ...agentFolders, ...read, ...write]);
    const storeFolders = [store.writtenFolder, store.runsFolder, store.locksFolder];
    this.#shared = {
      root: this.root,
      copiedFrom: settings.copy && realPaths(settings.copy.replaces)[0],
      alwaysProtected: realPaths(defining),
      protectedLinks: linksOnTheWay([...defining, ...storeFolders, ...logins, ...variablesFile]),
      alwaysHidden: realPaths([
        ...listOwnFolders(store, agents, this.root),
        ...logins,
        ...variablesFile,
        ...(runtime.hidden ?? []),
      ]),
    };
  }

  for(agent: AgentDefinition, caller?: Sandbox): Sandbox {
    const declared = this.#buildSpec(agent, caller?.spec);
    const asked = this.runtime.writeCopies?.apply(declared, locateWritePaths(agent, this.settings), !caller) ?? declared;
    const granted = caller ? narrow(caller.spec, asked) : asked;
    const skills = this.#folders.get(agent)?.skills ?? [];
    return this.#obtain({ ...granted, read: unique([...granted.read, ...skills]) }, caller);
  }

  withoutCredentials(sandbox: Sandbox): Sandbox {
    return this.#obtain({ ...sandbox.spec, credentials: [] }, sandbox);
  }

  /** Returns a sandbox for one MCP server alone. It is like its agent's, with the server's code in view and its own network. */
  forServer(name: string, agent: Sandbox, { named, implied }: ServerCode, network?: SandboxSpec["network"]): Sandbox {
    this.#requirePaths(named, []);
    const spec = { ...agent.spec, isForServer: true as const, scripts: unique([...agent.spec.scripts, ...named, ...implied]) };
    return this.#obtain(network === undefined ? spec : { ...spec, network, credentials: [] }, agent, name);
  }

  async endProcesses(): Promise<void> {
    await Promise.all([...this.#bySpec.values()].map((sandbox) => sandbox.endProcesses()));
  }

  /** MCP servers that are not isolated run here. */
  readonly outside = once((): Sandbox => this.#obtain({ ...bareSpec(this.root, "none"), network: true }));

  async close(): Promise<void> {
    // Sub-agents close first, since the last to close takes away what was put into the repository.
    for (const sandbox of [...this.#bySpec.values()].reverse()) await sandbox.close();
  }

  #obtain(spec: SandboxSpec, caller?: Sandbox, server?: string): Sandbox {
    const key = JSON.stringify([spec, server]);
    const sandbox = this.#bySpec.get(key) ?? new Sandbox(spec, this.machine, caller);
    this.#bySpec.set(key, sandbox);
    return sandbox;
  }

  #buildSpec(agent: AgentDefinition, caller?: SandboxSpec): SandboxSpec {
    const { sandbox } = agent.config;
    const { policy, variables } = this.prepared;
    const { read, write, links } = resolveDeclaredPaths(agent, this.settings);
    if (!caller) this.#requirePaths(read, write);
    const protect = [sandbox.protect, policy?.listAdded("protect", agent) ?? []].filter((patterns) => patterns.length);
    return {
      ...this.#shared,
      readOnly: sandbox.read_only,
      read,
      write,
      scripts: this.#folders.get(agent)?.scripts ?? [],
      links,
      hide: [caller ? sandbox.hide : [...sandbox.hide, ...(this.settings.copy?.hide ?? [])]],
      hiddenByPolicy: policy?.listAdded("hide", agent),
      protect: [...protect.map((patterns) => ({ patterns, trees: [this.root, ...read, ...write] })), ...this.#packageGuards],
      exceptions: [{ patterns: listExceptions(sandbox.protect), paths: locateWritePaths(agent, this.settings) }],
      network: sandbox.network,
      env: this.#resolveVariables(sandbox.env, caller),
      credentials: resolveCredentials(agent.config, variables),
      isolation: this.settings.isolation ?? sandbox.isolation,
    };
  }

  #requirePaths(read: string[], write: string[]): void {
    const isOutside = (file: string): boolean => !isInside(file, this.root);
    const root = this.settings.copy ? undefined : this.root;
    this.prepared.requirePaths?.({ root, read: read.filter(isOutside), write: write.filter(isOutside) });
  }

  /** An agent with scripts sees its own folder. A folder that holds the home or the root is shown only if a script names it. */
  #scriptFolders(agent: AgentDefinition): string[] {
    const scripts = listScripts(agent.config);
    const servers = isWorkflow(agent)
      ? []
      : Object.entries(agent.config.mcp).flatMap(([name, server]) => (sharesSandbox(server) && agent.mcpFolders[name]) || []);
    const containsHomeOrRoot = [this.runtime.home, this.root].some((inner) => isInside(inner, getAgentFolder(agent)));
    const isNeeded = containsHomeOrRoot ? scripts.some((script) => script.includes("ODD_AGENT_DIR")) : scripts.length > 0;
    return [...(isNeeded ? [getAgentFolder(agent)] : []), ...listNamedFolders(agent), ...servers];
  }

  /** A sub-agent is passed only what its caller was. */
  #resolveVariables(entries: string[], caller: SandboxSpec | undefined): Record<string, string> {
    const pairs = entries.flatMap((entry) => {
      const [name = "", ...set] = entry.split("=");
      const value = set.length ? set.join("=") : caller ? caller.env[name] : this.prepared.variables.get(name);
      return value === undefined ? [] : [[name, value]];
    });
    return Object.fromEntries(pairs);
  }
}
