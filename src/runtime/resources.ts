import { type AgentDefinition, listModelAgents } from "../config/agent-config.js";
import type { JournalEvent, RootCopy, RunSettings } from "../core/events.js";
import type { Thread } from "../core/thread.js";
import { guardInstallation } from "../sandbox/installation/installation.js";
import { cleanLiveOutput } from "../tools/run-command.js";
import { Approvals } from "./approvals.js";
import { RunCheckpoints } from "./changes/run-checkpoints.js";
import { listOutsideServers, McpServers, resolveServers } from "./connections/mcp-servers.js";
import type { RuntimeContext } from "./context.js";
import { createWritePaths, resolveDeclaredPaths } from "./guards/declared-paths.js";
import { OutsideCode } from "./guards/outside-code.js";
import { listWritable, Sandboxes } from "./guards/sandboxes.js";
import { type Inputs, resolveInputs } from "./inputs.js";
import type { PreparedAgent } from "./prepare.js";

/** What the agents of one run share. It lives as long as the run does. */
export class RunResources {
  readonly inputs: Map<AgentDefinition, Inputs>;
  readonly sandboxes: Sandboxes;
  readonly servers: McpServers;
  readonly approvals: Approvals;
  readonly checkpoints: RunCheckpoints;
  readonly copy?: RootCopy;
  /** These warnings are about the run as a whole, and not about one agent. */
  readonly warnings: string[];
  /** The top agent's thread. It is set once that agent has been built. */
  mainThread?: Thread;
  /** The caller's last check before anything is sent. A `UserError` from it fails the run. */
  beforeSending?: () => Promise<void>;
  readonly #restoreInstallation: () => string[];

  constructor(
    /** This is replaced when the user chooses another model. */
    public prepared: PreparedAgent,
    settings: RunSettings,
    readonly runtime: RuntimeContext,
    readonly runId: string,
  ) {
    this.inputs = resolveInputs(prepared, settings.inputs ?? {});
    const { top, variables } = prepared;
    const servers = listModelAgents(top).flatMap((agent) => resolveServers(agent, variables, this.inputs.get(agent) ?? {}));
    createWritePaths(top, settings, prepared.requirePaths, runtime.writeCopies !== undefined);
    const writable = listWritable(top, settings);
    const commands = listOutsideServers(servers, settings.isolation ?? top.config.sandbox.isolation);
    const models = [...prepared.models.values()].flat();
    const keyCommands = models.flatMap((model) => model.keyCommand ?? []);
    const outsideCode = new OutsideCode([...commands, ...keyCommands], runtime.env, writable);
    this.warnings = [...outsideCode.warnings, ...models.flatMap((model) => model.warning ?? [])];
    // Each supervisor is started with this Node, which may be in the root.
    this.sandboxes = new Sandboxes(top, settings, prepared, runtime, [...outsideCode.files, process.execPath]);
    const { onCommandOutput } = runtime;
    if (onCommandOutput)
      this.sandboxes.machine.onOutput = (text) => onCommandOutput(text && cleanLiveOutput(text, prepared.redactor));
    this.servers = new McpServers(prepared, this.sandboxes, outsideCode);
    this.copy = settings.copy;
    this.approvals = new Approvals(top, settings, runtime);
    this.checkpoints = new RunCheckpoints(runId, top, settings, this.sandboxes, runtime);
    this.#restoreInstallation = guardInstallation({
      root: this.sandboxes.root,
      writable,
      named: resolveDeclaredPaths(top, settings).write,
      programsFolder: this.sandboxes.locksFolder,
    });
  }

  /** Takes over what the run's earlier events say about its files and its hosts. Call it before an agent is built. */
  restore(past: JournalEvent[]): void {
    const { activity, machine } = this.sandboxes;
    for (const event of past) activity.observe(event);
    activity.endAll();
    if (!this.copy) this.checkpoints.noteEarlierEvents(past);
    const hosts = past.flatMap((event) => (event.type === "host.allowed" ? event.host : []));
    if (hosts.length || this.runtime.conversation === "chat") machine.allowedHosts = [];
    for (const host of hosts) {
      // A policy may have come to refuse the host.
      const refusal = this.prepared.policy?.findHostRefusal(host);
      if (refusal) this.warnings.push(refusal);
      else machine.allowedHosts?.push(host);
    }
  }

  /** Ends every process, then puts back odd's installation. Returns warnings. */
  async close(): Promise<string[]> {
    const [closed] = await Promise.allSettled([this.servers.close().finally(() => this.sandboxes.close())]);
    const warnings = this.#restoreInstallation();
    await this.checkpoints.close();
    if (closed.status === "rejected") throw closed.reason;
    return warnings;
  }
}
