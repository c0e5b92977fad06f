import type { Isolation } from "../core/events.js";
import { commonNetwork, type Network } from "../net/hosts.js";
import { isInside, isInsideAny } from "../util/files.js";
import { unique } from "../util/json.js";

/** One agent's `sandbox.protect`. A pattern is read from the first of the trees that holds a file. */
export interface ProtectList {
  patterns: string[];
  trees: string[];
}

/** A variable that commands can use at some hosts, and cannot read. */
export interface Credential {
  name: string;
  hosts: readonly string[];
  /** A test runs without the real value. The hosts then get the placeholder. */
  value?: string;
}

/**
 * What an agent may touch. The checks of the file tools, the bubblewrap arguments and the Seatbelt profile
 * are all derived from this one value. Its paths are real: links were resolved once, before any command could make one.
 */
export interface SandboxSpec {
  root: string;
  /** The original root, if `root` is a copy. */
  copiedFrom?: string;
  readOnly: boolean;
  read: string[];
  write: string[];
  /** Commands can read these folders, which hold the scripts of hooks and checks. The file tools cannot. */
  scripts: string[];
  /** Declared paths that are links, and where they lead. */
  links: [written: string, real: string][];
  /** Copies that take the place of writable paths. Each pair is in `links` too. */
  redirects?: [original: string, copy: string][];
  /** Lists of patterns. A file is hidden if any list hides it, so a sub-agent cannot show what its caller hides. */
  hide: string[][];
  /** The patterns in `hide` that come from a policy. Messages must not offer a way to lift them. */
  hiddenByPolicy?: string[];
  /** These are hidden whatever the patterns say: the file of variables, and ODD_HOME. */
  alwaysHidden: string[];
  /** A caller's list keeps its own trees, so a sub-agent cannot shift the patterns by asking for a folder further down. */
  protect: ProtectList[];
  /**
   * What each agent, from the top one down, exempts from the guard on files that other programs run:
   * the `!` patterns of its `protect` without the `!`, and its `write` paths. With no entry, nothing is guarded.
   */
  exceptions: { patterns: string[]; paths: string[] }[];
  /** These are never written: the files that define the run. */
  alwaysProtected: string[];
  /** The links through which those are named. */
  protectedLinks: string[];
  network: Network;
  /** The sandbox of an MCP server does not get the hosts that the user allows during a run. */
  isForServer?: true;
  /** The variables that commands get beside the clean environment. */
  env: Record<string, string>;
  credentials: Credential[];
  isolation: Isolation;
}

/** Describes a sandbox with a writable root and nothing else. */
export function bareSpec(root: string, isolation: Isolation): SandboxSpec {
  const paths = { read: [], write: [], scripts: [], links: [], alwaysHidden: [], alwaysProtected: [], protectedLinks: [] };
  const guards = { hide: [[]], protect: [], exceptions: [{ patterns: [], paths: [] }] };
  return { ...paths, ...guards, root, readOnly: false, network: false, env: {}, credentials: [], isolation };
}

/** Moves a path from the first tree of a pair into the second. */
export function redirect(file: string, pairs: readonly [string, string][] = []): string {
  const pair = pairs.find(([from]) => isInside(file, from));
  return pair ? pair[1] + file.slice(pair[0].length) : file;
}

export const writablePaths = (spec: SandboxSpec): string[] => [...(spec.readOnly ? [] : [spec.root]), ...spec.write];
export const readablePaths = (spec: SandboxSpec): string[] => [spec.root, ...spec.read, ...spec.write];
/** Commands see these paths. A pattern is relative to the first of them that holds a file. */
export const shownPaths = (spec: SandboxSpec): string[] => unique([...readablePaths(spec), ...spec.scripts]);

/** Whether a path lies in one of the trees, or holds one. */
export const overlapsAny = (file: string, trees: readonly string[]): boolean =>
  trees.some((tree) => isInside(file, tree) || isInside(tree, file));

/** Whether hiding `folder` hides `file`. A root inside it, as a batch row's copy is inside ODD_HOME, stays visible. */
export const isCoveredBy = (file: string, folder: string, root: string): boolean =>
  isInside(file, folder) && !(isInside(file, root) && isInside(root, folder));

export const isAlwaysHidden = (file: string, { alwaysHidden, root }: SandboxSpec): boolean =>
  alwaysHidden.some((folder) => isCoveredBy(file, folder, root));

export const listExceptions = (patterns: string[]): string[] =>
  patterns.flatMap((pattern) => (pattern.startsWith("!") ? [pattern.slice(1)] : []));

/** Returns the trees that lie in both lists. */
function common(a: string[], b: string[]): string[] {
  return unique([...a.filter((path) => isInsideAny(path, b)), ...b.filter((path) => isInsideAny(path, a))]);
}

const merge = <T>(a: T[], b: T[]): T[] => [...new Map([...a, ...b].map((item) => [JSON.stringify(item), item])).values()];

const STRICTEST_FIRST: Isolation[] = ["required", "auto", "none"];

/** A sub-agent gets only the access that both its own file and its caller allow. */
export function narrow(caller: SandboxSpec, asked: SandboxSpec): SandboxSpec {
  const { root } = caller;
  const child = { ...asked, root };
  const writable = common(writablePaths(child), writablePaths(caller));
  const credentials = caller.credentials.flatMap((credential) => {
    const hosts = commonNetwork(credential.hosts, asked.credentials.find(({ name }) => name === credential.name)?.hosts ?? false);
    return typeof hosts === "boolean" ? [] : [{ ...credential, hosts }];
  });
  return {
    ...child,
    readOnly: !writable.includes(root),
    write: writable.filter((path) => path !== root),
    read: common(readablePaths(child), readablePaths(caller)).filter((path) => path !== root && !writable.includes(path)),
    hide: merge(caller.hide, asked.hide),
    protect: merge(caller.protect, asked.protect),
    exceptions: merge(caller.exceptions, asked.exceptions),
    network: commonNetwork(caller.network, asked.network),
    credentials,
    isolation: STRICTEST_FIRST.find((mode) => mode === caller.isolation || mode === asked.isolation) ?? "required",
  };
}
