import fs from "node:fs";
import path from "node:path";
import { findTraits, mayChangeFiles } from "../../catalog/tools.js";
import { type AgentDefinition, listAgentTree, listAllSteps, listModelAgents } from "../../config/agent-config.js";
import type { JournalEvent, RestoredFile, RunSettings } from "../../core/events.js";
import type { ToolCall } from "../../core/messages.js";
import { mainThread } from "../../core/state.js";
import type { CallSite, Thread } from "../../core/thread.js";
import type { Tool } from "../../core/tool.js";
import { StoredRun } from "../../journal/stored-run.js";
import type { Workspace } from "../../sandbox/files/workspace.js";
import type { SandboxSpec } from "../../sandbox/spec.js";
import { once } from "../../util/async.js";
import { errorReason, orUndefined, UserError } from "../../util/errors.js";
import { isInside, realPaths, relativePath } from "../../util/files.js";
import { listNames } from "../../util/words.js";
import type { Scope } from "../../workspace/checkpoints/coverage.js";
import type { CheckpointRecorder, Reach } from "../../workspace/checkpoints/recorder.js";
import type { UndoOptions } from "../../workspace/checkpoints/undo.js";
import type { CallerContext, MachineContext } from "../context.js";
import type { Sandboxes } from "../guards/sandboxes.js";
import type { FileDiff } from "./undo.js";

type Site = Pick<CallSite, "thread" | "signal">;

/** Says which files in the root a call may change. A file tool names them, so the root need not be scanned for it. */
export function findReach(tool: Tool, call: ToolCall, workspace: Workspace): Reach {
  const traits = findTraits(tool.name);
  if (traits?.access !== "write")
    return tool.effect !== "read" && tool.effect !== "propose" && mayChangeFiles(tool.name) ? "command" : [];
  return traits.targets.flatMap((target) => {
    const file = orUndefined(() => workspace.writable(String(call.arguments[target])));
    if (!file || file === workspace.root || !isInside(file, workspace.root)) return [];
    const name = relativePath(workspace.root, file);
    return name.split("/").includes(".git") ? [] : name;
  });
}

/** The checkpoints of a running session. The code behind them is loaded at the first change. */
export class RunCheckpoints {
  readonly #isWanted: boolean;
  #recorder?: CheckpointRecorder;
  #hasOpened = false;
  #lacksEarlier = false;
  /** Every call asks what the agent can write, which does not change during a run. */
  readonly #getSpec = once((): SandboxSpec => this.sandboxes.for(this.top).spec);

  constructor(
    private readonly id: string,
    private readonly top: AgentDefinition,
    settings: RunSettings,
    private readonly sandboxes: Sandboxes,
    private readonly runtime: MachineContext & CallerContext,
  ) {
    const byDefault = settings.patch === undefined || runtime.checkpoints === "also in a copy";
    // Outside a copy, an approval step needs checkpoints to show the run's changes.
    const steps = settings.copy ? [] : listAgentTree(top).flatMap(({ config }) => listAllSteps(config));
    const isNeeded = steps.some(({ kind }) => kind === "approve") || (top.config.checkpoints ?? byDefault);
    // The `changes` tool needs them wherever there is no patch to show, even in a test.
    const tools = settings.copy?.collectPatch ? [] : listModelAgents(top).flatMap(({ config }) => config.tools);
    this.#isWanted = tools.includes("changes") || (isNeeded && runtime.checkpoints !== "never");
  }

  /**
   * A journal can come to a machine without the run's checkpoints, which would look like a run that has changed nothing. So a run
   * that can open a pull request leaves an empty file beside them before its first change.
   */
  noteEarlierEvents(past: JournalEvent[]): void {
    const uses = listAgentTree(this.top).flatMap(({ config }) => Object.values(config.actions).map(({ use }) => use));
    if (!this.#isWanted || !uses.includes("github/pull-request")) return;
    const marker = path.join(this.runtime.store.runFolder(this.id), "checkpoints-began-here");
    this.#lacksEarlier = !fs.existsSync(marker) && Boolean(StoredRun.of(past)?.mayHaveChangedFiles());
    if (this.#lacksEarlier) return;
    fs.mkdirSync(path.dirname(marker), { recursive: true, mode: 0o700 });
    fs.writeFileSync(marker, "");
  }

  /** Whether files may have changed that the checkpoints do not know of. */
  get isIncomplete(): boolean {
    return Boolean(this.#recorder?.tooLarge);
  }

  /** Saves the files within reach, unless that has been done. It rejects with a `UserError` if they cannot be saved. */
  async prepare({ thread, signal }: Site, reach: Reach): Promise<void> {
    if (!this.#covers(reach)) return;
    const recorder = await this.load();
    this.#hasOpened = true;
    await recorder.prepare(mainThread(thread.log.state).requests, this.getScope(), reach, signal).catch((error: unknown) => {
      if (!signal.aborted) throw this.#explain(error);
    });
    if (!recorder.tooLarge) return;
    const cause = `The root is too large for checkpoints (${recorder.tooLarge}), so what commands change cannot be undone.`;
    await thread.warn(`${cause} Name large folders in .gitignore, or set \`checkpoints: false\`.`);
  }

  /** Runs work that may change the files within reach. Only what changes meanwhile counts as the agent's. */
  async during<T>(site: Site, reach: Reach, work: () => Promise<T>): Promise<T> {
    if (!this.#covers(reach)) return work();
    await this.prepare(site, reach);
    site.signal.throwIfAborted();
    const recorder = await this.load();
    await recorder.begin(reach, site.signal).catch((error: unknown) => {
      throw site.signal.aborted ? error : this.#explain(error);
    });
    try {
      site.signal.throwIfAborted();
      return await work();
    } finally {
      // The work has had its effect, so its result must be kept. The next scan tries again, and reports the error.
      await recorder.end(reach).catch(() => {});
    }
  }

  /** Closes the checkpoint of a stretch of work. If that fails, the checkpoint stays open, and the next undo closes it. */
  async afterWork(thread: Thread): Promise<void> {
    if (!this.#hasOpened) return;
    this.#hasOpened = false;
    try {
      const unsaved = await (await this.load()).finish();
      const cause = "The changes to these files cannot be undone, since they were too large to save, or unreadable:";
      if (unsaved.length) await thread.warn(cause + listNames(unsaved));
    } catch (error) {
      await thread.warn(`Cannot record the changes for undo: ${errorReason(error)}.`);
    }
  }

  async undo(options: UndoOptions, record: (files: RestoredFile[]) => Promise<void>): Promise<RestoredFile[]> {
    const recorder = await this.#loadOrRefuse();
    await recorder.finish();
    return (await import("../../workspace/checkpoints/undo.js")).undoOrRedo(recorder.root, recorder.store, options, record);
  }

  /** Says why the checkpoints may lack changes of the run, or hold those of someone else. */
  async explainUnknownChanges(): Promise<string | undefined> {
    const { readOnly, write } = this.#getSpec();
    if (readOnly && !write.length) return undefined;
    if (!this.#isWanted) return "it keeps no checkpoints";
    if (this.#lacksEarlier) return "its earlier checkpoints are not on this machine";
    return (await import("./undo.js")).explainUnknownChanges(await this.load());
  }

  async diff(thread: Thread): Promise<FileDiff[]> {
    const { diffFile, listChangedFiles } = await import("./undo.js");
    const files = await listChangedFiles(await this.#loadOrRefuse());
    return thread.log.redactor.value(await Promise.all(files.map(diffFile)));
  }

  async close(): Promise<void> {
    const store = this.#recorder?.store;
    // In a test only the `changes` tool has needed them, and there is no run to undo.
    if (store && this.runtime.checkpoints === "never") orUndefined(() => fs.rmSync(store.folder, { recursive: true }));
    else orUndefined(() => store?.removeUnused());
  }

  #covers(reach: Reach): boolean {
    if (!this.#isWanted || !reach.length) return false;
    const { root, readOnly, write } = this.#getSpec();
    const isWritable = !readOnly || write.some((file) => isInside(file, root) || isInside(root, file));
    return isWritable || this.top.config.checkpoints === true;
  }

  readonly getScope = once((): Scope => {
    const { hide, alwaysHidden, write } = this.#getSpec();
    // odd's own output may be redirected to a file in the root, which is no work of the agent's.
    const own = [this.runtime.store.workspacesFolder, ...realPaths(["/dev/stdout", "/dev/stderr"])];
    return { hide, alwaysHidden: [...alwaysHidden, ...own], write };
  });

  #explain(error: unknown): UserError {
    if (error instanceof UserError) return error;
    const fix = "The agent was stopped before it changed a file. Fix that and continue, or set `checkpoints: false`.";
    return new UserError(`Cannot save a checkpoint in ${this.#recorder?.store.folder}: ${errorReason(error)}.`, fix);
  }

  async #loadOrRefuse(): Promise<CheckpointRecorder> {
    const recorder = await this.load();
    if (this.#isWanted || recorder.store.list().length) return recorder;
    throw new UserError("This run keeps no checkpoints.", "Set `checkpoints: true` in the agent file.");
  }

  readonly load = once(async (): Promise<CheckpointRecorder> => {
    const { CheckpointRecorder } = await import("../../workspace/checkpoints/recorder.js");
    this.#recorder = new CheckpointRecorder(this.sandboxes.root, this.runtime.store.runFolder(this.id), this.runtime.env);
    return this.#recorder;
  });
}
