import fs from "node:fs";
import path from "node:path";
import type { EventOf, JournalEvent, RootCopy, RunSettings, UnsavedWork } from "../../core/events.js";
import { fold } from "../../core/state.js";
import type { Thread } from "../../core/thread.js";
import { StoredRun } from "../../journal/stored-run.js";
import { errorReason, isFullDisk, orUndefined, UserError } from "../../util/errors.js";
import { writeAtomically } from "../../util/files.js";
import { getCopyRoot, removeCopy } from "../../workspace/copier.js";
import { FULL_DISK_FIX } from "../../workspace/full-disk.js";
import { locatePatchFile, writePatch } from "../../workspace/patch-file.js";
import type { MachineContext } from "../context.js";
import { realRoot } from "../guards/sandboxes.js";
import type { PreparedAgent } from "../prepare.js";
import { AgentCopier } from "./agent-copier.js";

/** The latest patch in a journal. */
interface SavedPatch extends Pick<EventOf<"patch.saved">, "patch" | "isRedacted" | "unsaved"> {
  /** The patch as it was adapted for `git apply`, which only the result after it holds. */
  adapted?: string;
  /** This is false if the run continued after the patch, and then could not make another. */
  isCurrent: boolean;
  laterEvents: JournalEvent[];
}

/** `ino` and `birthtimeMs` say which folder a copy is, and `rebuilds` how often the run's copy had been rebuilt by then. */
type CopyIdentity = { version: 1; ino: number; birthtimeMs: number; rebuilds: number };

/** These kinds of step change no file. */
const FILELESS_STEPS = ["approve", "question", "action"];

const countRebuilds = (events: JournalEvent[]): number => events.filter(({ type }) => type === "copy.rebuilt").length;

function findSavedPatch(events: JournalEvent[]): SavedPatch {
  const saved = events.findLast((event) => event.type === "patch.saved");
  const laterEvents = saved ? events.slice(events.indexOf(saved) + 1) : events;
  const adapted = laterEvents.find((event) => event.type === "run.ended")?.result.patch;
  const isCurrent = !StoredRun.of(events)?.mayHaveChangedFiles({ since: "patch.saved" });
  return { patch: "", isRedacted: false, ...saved, adapted, isCurrent, laterEvents };
}

/** A run with `--patch`: its private copy of the root, and the file that gets its changes. */
export class PatchRun {
  /** The original root. */
  readonly root: string;
  /** The changes, once they are final: after `save`, or from the start in a run that only sends its actions. */
  patch?: string;
  readonly #file: string;
  readonly #copy: string;
  /** This file is written last, so it also says that the copy is complete. */
  readonly #identityFile: string;
  readonly #copier: AgentCopier;
  readonly #saved: SavedPatch;
  #rebuilt?: { mayLackChanges: boolean; lacks?: UnsavedWork[] };

  /** Throws if the file cannot be written. */
  constructor(
    prepared: PreparedAgent,
    settings: RunSettings,
    runtime: MachineContext,
    private readonly journal: { id: string; past: JournalEvent[] },
  ) {
    const [start] = journal.past;
    if (start?.type === "run.started" && start.launch.patch === undefined)
      throw new UserError(`Run ${journal.id} has worked in its root, so --patch cannot be added now.`, "Leave it out.");
    this.#file = locatePatchFile(settings.patch as string);
    this.#saved = findSavedPatch(journal.past);
    this.root = realRoot(settings.root ?? prepared.top.config.sandbox.root);
    this.#copy = path.join(runtime.store.runFolder(journal.id), "copy");
    this.#identityFile = path.join(this.#copy, "identity.json");
    this.#copier = new AgentCopier(prepared, settings, runtime, [this.#file, runtime.store.workspacesFolder]);
  }

  /** Finds, makes or rebuilds the copy, if the run needs one. Returns the setting for a run in it. */
  async open(signal: AbortSignal, onlySends = false): Promise<RootCopy | undefined> {
    const { patch, adapted, isCurrent, isRedacted } = this.#saved;
    const isFinished = onlySends && isCurrent && !isRedacted && fold(this.journal.past).actions.due.every((each) => each.preview);
    if (isFinished) this.patch = adapted ?? patch;
    else if (!this.#isUsable()) await this.#build(signal);
    return isFinished ? undefined : this.#copier.describeCopy(this.#copy, patch);
  }

  /** Call this after `run.started`. */
  async recordStart(thread: Thread): Promise<void> {
    if (!this.#rebuilt) return;
    await thread.record({ type: "copy.rebuilt", ...this.#rebuilt });
    const { mayLackChanges, lacks = [] } = this.#rebuilt;
    if (lacks.length)
      await thread.warn(`This run's copy was rebuilt from its patch, and lacks the ${lacks.join(" and ")} that it made.`);
    if (mayLackChanges) await thread.warn("This run's copy is gone, and so are the changes since its last patch.");
  }

  /** Call this once nothing runs in the copy. A run that `isDone` fails if its patch does not hold all of its work. */
  async save(thread: Thread, isDone: boolean): Promise<void> {
    const again = `The changes are kept: \`odd resume ${this.journal.id}\` writes the patch.`;
    const fix = `Fix that in ${getCopyRoot(this.#copy)}. ${again}`;
    if (this.patch !== undefined) return writePatch(this.#file, this.patch, again);
    const known = { written: [...thread.log.state.writtenFiles], patch: this.#saved.patch };
    const changes = await this.#copier.collectChanges(this.#copy, known).catch((error: unknown) => {
      const cause = `Cannot make a patch of the changes: ${errorReason(error)}.`;
      throw new UserError(cause, isFullDisk(error) ? `${FULL_DISK_FIX} ${again}` : fix, error);
    });
    const { patch, adapted, omissions, hasIgnored } = changes;
    this.patch = adapted.patch;
    const unsaved = changes.findUnsavedWork();
    // The journal and the file may be on different disks, so each is tried.
    await thread
      .record({ type: "patch.saved", patch, isRedacted: omissions.length > 0, ...(unsaved.length > 0 && { unsaved }) })
      .finally(() => writePatch(this.#file, adapted.patch, again));
    if (adapted.warning) await thread.warn(adapted.warning);
    if (isDone && omissions.length) throw new UserError(omissions.join("\n"), fix);
    for (const omission of omissions) await thread.warn(omission);
    if (!patch && hasIgnored) await thread.warn("The run made only files that a .gitignore names, so its patch is empty.");
  }

  /** Call this once the patch of a run that is done has been saved. */
  async removeCopy(): Promise<void> {
    // The identity goes first, so a half-removed copy is never used.
    fs.rmSync(this.#identityFile, { force: true });
    await removeCopy(this.#copy);
    orUndefined(() => fs.rmdirSync(path.dirname(this.#copy)));
  }

  /** Cleans up after a session that ends before it has recorded anything. */
  async abandon(): Promise<void> {
    if (!this.journal.past.length) await removeCopy(path.dirname(this.#copy));
    // If a rebuilt copy stayed, the next session would use it without telling the model.
    else if (this.#rebuilt) await this.removeCopy();
  }

  #isUsable(): boolean {
    const { isCurrent, isRedacted } = this.#saved;
    const stored = orUndefined((): CopyIdentity => JSON.parse(fs.readFileSync(this.#identityFile, "utf8")));
    if (!stored || !this.#copier.isCopiedTo(this.#copy) || !fs.existsSync(getCopyRoot(this.#copy))) return false;
    // The run has continued on another machine since, and its journal has come back.
    if (stored.rebuilds < countRebuilds(this.journal.past)) return false;
    const { ino, birthtimeMs } = this.#identify();
    // An archive can lose modes, links and files on its way. A copy that came in one is used only if no patch holds its changes.
    return (stored.ino === ino && stored.birthtimeMs === birthtimeMs) || !isCurrent || isRedacted;
  }

  async #build(signal: AbortSignal): Promise<void> {
    const { patch, isRedacted, isCurrent, unsaved, laterEvents } = this.#saved;
    const { id, past } = this.journal;
    const refuse = (reason: string, fix: string): UserError =>
      new UserError(`The copy that run ${id} worked on is gone, and ${reason}.`, fix);
    const kept = "Nothing was changed, and the run's journal still holds the patch.";
    const byHand = `${kept} Apply it by hand, and start a new run.`;
    if (isRedacted) throw refuse("cannot be rebuilt: a secret was redacted in its patch, or a file left out", byHand);
    // A model can be told that its changes are gone, but a workflow would go on as if its finished steps had left theirs.
    const steps = laterEvents.filter((event) => event.type === "step.ended");
    const putBack = `Put the copy back in ${this.#copy}, or start a new run.`;
    if (!isCurrent && steps.some(({ status, kind }) => status === "done" && !FILELESS_STEPS.includes(kind)))
      throw refuse("cannot be rebuilt: steps have finished since its last patch", putBack);
    try {
      await this.removeCopy();
      await this.#copier.copyTo(this.#copy, signal);
      if (patch)
        await this.#copier.applyPatch(this.#copy, patch).catch((error: unknown) => {
          const fix = isFullDisk(error) ? FULL_DISK_FIX : "Give --root the files as they were when the run began.";
          throw refuse(`its patch no longer applies to ${this.root}: ${errorReason(error)}`, `${kept} ${fix}`);
        });
      writeAtomically(this.#identityFile, JSON.stringify(this.#identify()));
    } catch (error) {
      await this.removeCopy();
      if (error instanceof UserError || signal.aborted) throw error;
      throw new UserError(`Cannot make a copy in ${this.#copy}: ${errorReason(error)}.`, FULL_DISK_FIX);
    }
    if (past.length) this.#rebuilt = { mayLackChanges: !isCurrent, lacks: unsaved };
  }

  /** Identifies a copy that was just made. The identity differs once the copy has itself been copied. */
  #identify(): CopyIdentity {
    const { ino, birthtimeMs } = fs.statSync(this.#copy);
    const { past } = this.journal;
    return { version: 1, ino, birthtimeMs, rebuilds: past.length ? countRebuilds(past) + 1 : 0 };
  }
}
