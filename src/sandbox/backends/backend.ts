import type { Network } from "../../net/hosts.js";
import type { Environment } from "../../util/environment.js";
import type { Scratch } from "../scratch.js";
import type { SandboxSpec } from "../spec.js";
import type { Layout } from "./layout.js";

export interface BackendOptions {
  spec: SandboxSpec;
  /** Gives the spec's network, with the hosts that the user has allowed so far. */
  getNetwork(): Network;
  scratch: Scratch;
  env: Environment;
  home: string;
  /** An agent could have put a link in these folders. */
  untrusted: readonly string[];
}

/** One operating system's way to confine the supervisor. */
export interface IsolationBackend {
  /** Where commands find the sandbox's own files. */
  paths: Record<"home" | "tmp" | "io" | "gitIgnore" | "proxySocket" | "supervisor", string>;
  /** The folders that commands see beside those of the layout. */
  system: string[];
  /** The variables that tools need to work under this kind of isolation. */
  env: Record<string, string>;
  /** Whether commands have a loopback of their own, on which ports of the host must be offered again. */
  hasOwnLoopback?: true;
  /** Where the root's parent really is, if it lies in the sandbox's own /tmp or HOME and is writable. */
  besideRoot?: string;
  /** The start of a command line that runs the rest of it confined. */
  prefix(layout: Layout): string[];
  /** Gives up an optional feature that the error is about. Says whether it is worth trying again. */
  dropOptionalFeature?(error: string): boolean;
}
