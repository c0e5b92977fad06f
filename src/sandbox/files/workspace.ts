import fs from "node:fs";
import type { FileHandle } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { errorCode, errorReason, orUndefined } from "../../util/errors.js";
import { isInside, isInsideAny, relativePath, replaceFile, resolveLinks, tryStat } from "../../util/files.js";
import { readablePaths, redirect, type SandboxSpec, shownPaths, writablePaths } from "../spec.js";
import { inFolder, verifyLocation } from "./file-system.js";
import type { FileGuards } from "./guards.js";
import { findNamesake } from "./namesake.js";
import { PLACEHOLDER_SUFFIX } from "./placeholders.js";
import { whyAutoRun, whyHidden, whyProtected, whyRedacted } from "./refusals.js";
import { ScratchPaths } from "./scratch-paths.js";

const { O_RDONLY, O_NONBLOCK = 0, O_NOFOLLOW = 0 } = fs.constants;
const GIT_CONTROL = /(^|\/)\.git($|\/(.*\/)?(config|config\.worktree|commondir)$)/i;

/** The owner and mode are set through the descriptor, since a command could put a link in the draft's place. */
function writeNewFile(file: string, content: string | Uint8Array): void {
  const old = fs.lstatSync(file, { throwIfNoEntry: false });
  if (old && !old.isFile()) throw new Error(old.isDirectory() ? "it is a folder" : "it is not a regular file");
  replaceFile(file, (draft) => {
    const fd = fs.openSync(draft, "wx", old?.mode);
    try {
      fs.writeFileSync(fd, content);
      if (old) orUndefined(() => fs.fchownSync(fd, old.uid, old.gid));
      if (old) fs.fchmodSync(fd, old.mode);
    } finally {
      fs.closeSync(fd);
    }
  });
}

/** Writes in place, and first the part that needs new room, so that a full disk leaves the old content. */
function overwriteFile(file: string, content: string | Uint8Array): void {
  const stats = tryStat(file);
  const bytes = Buffer.from(content);
  if (!stats?.isFile()) return void fs.writeFileSync(file, bytes);
  try {
    fs.appendFileSync(file, bytes.subarray(stats.size));
  } catch (error) {
    orUndefined(() => fs.truncateSync(file, stats.size));
    throw error;
  }
  fs.writeFileSync(file, bytes, { flag: "r+" });
  fs.truncateSync(file, bytes.length);
}

/** Gives the readers of files a text in place of a file's content. The temporary file has no name once it is open. */
async function openText(text: string): Promise<FileHandle> {
  const file = path.join(os.tmpdir(), `.odd-${Math.random().toString(36).slice(2)}.tmp`);
  fs.writeFileSync(file, text, { flag: "wx", mode: 0o600 });
  return fs.promises.open(file).finally(() => fs.unlinkSync(file));
}

/** Enforces the spec for the file tools. Its errors are worded for the model, and name the key that would allow the thing. */
export class Workspace {
  readonly root: string;
  readonly scratch: ScratchPaths;

  constructor(
    private readonly spec: SandboxSpec,
    private readonly guards: FileGuards,
    private readonly home: string,
  ) {
    this.root = spec.root;
    this.scratch = new ScratchPaths([...shownPaths(spec), ...spec.links.map(([link]) => link)]);
  }

  /** The path as it was written, made absolute, and where it really leads. */
  locate(written: string): { plain: string; real: string } {
    if (written.includes("\0")) throw new Error("A path cannot hold a NUL character.");
    const given = this.scratch.expandVariables(written);
    const plain = /^~(\/|$)/.test(given) ? path.join(this.home, given.slice(1)) : path.resolve(this.root, given);
    const file = path.isAbsolute(given) ? this.scratch.toReal(plain) : plain;
    const follow = (each: string): string => resolveLinks(redirect(each, this.spec.redirects));
    // A link may lead back into an original that has a copy.
    return { plain, real: this.#explained("reach", written, () => (this.spec.redirects ? follow(follow(file)) : follow(file))) };
  }

  /** The path by which commands know a file. */
  toVisible(real: string): string {
    const originals = this.spec.redirects?.map(([original, copy]): [string, string] => [copy, original]);
    return redirect(this.scratch.toVisible(real), originals);
  }

  isSavedOutput(written: string): boolean {
    const [folder] = this.scratch.folders.output ?? [];
    return folder !== undefined && isInside(this.locate(written).real, folder);
  }

  /** Returns a sentence to add to the error about a missing path, if there is a similar one. */
  suggestNamesake(real: string): string {
    if (tryStat(real)) return "";
    const isVisible = (file: string): boolean => orUndefined(() => this.readable(file)) !== undefined;
    const similar = findNamesake(real, isVisible);
    // Another folder is suggested only if no second one has a file of that name.
    const hasSameName = (file: string): boolean =>
      file.endsWith(path.sep + path.basename(real)) && isVisible(file) && !!tryStat(file);
    const [found, another] = similar ? [similar] : [...this.guards.repository.trackedIn(this.root)].filter(hasSameName);
    if (!found || another) return "";
    const unusual = /[^\S ]|\p{M}|\p{Cf}/u.exec(path.basename(found))?.[0].codePointAt(0);
    const note = unusual ? ` Its name has the character U+${unusual.toString(16).toUpperCase().padStart(4, "0")}.` : "";
    return ` Did you mean ${this.display(found)}?${note}`;
  }

  /** Names a file from the root, if it lies inside. */
  display(real: string): string {
    return isInside(real, this.root) ? relativePath(this.root, real) : this.toVisible(real);
  }

  isHidden(real: string): boolean {
    return this.guards.hidden.has(real);
  }

  /** Whether `open` leaves out the file's credentials. Nothing else may read such a file for an agent. */
  isRedacted(real: string): boolean {
    return this.guards.hidden.showWithoutCredentials(real) !== undefined;
  }

  readable(written: string): string {
    return this.#confine(written, "sandbox.read");
  }

  /** With the `text` that is to be written, it also refuses a new file of odd in the agent's folder. */
  writable(written: string, text?: string): string {
    const real = this.#confine(written, "sandbox.write");
    if (this.isSavedOutput(written)) throw new Error(`${written} is among the saved outputs, which can only be read.`);
    if (!isInsideAny(real, this.#writableTrees)) {
      const key = isInside(real, this.root) ? "sandbox.read_only is set" : "it is not in sandbox.write";
      throw new Error(`${written} can only be read: ${key}.`);
    }
    if (this.isRedacted(real)) throw new Error(whyRedacted(written, real, this.spec));
    if (isInsideAny(real, this.spec.alwaysProtected))
      throw new Error(`${written} defines this agent, and an agent may not change itself.`);
    const controls = this.guards.repository.controls().map((control) => control.path);
    if (GIT_CONTROL.test(this.display(real)) || isInsideAny(real, controls))
      throw new Error(`${written} belongs to git's config, which an agent may not change.`);
    const { plain } = this.locate(written);
    if (this.guards.protected.has(plain, real)) throw new Error(whyProtected(written));
    if (this.guards.autoRun.has(plain, real, text)) throw new Error(whyAutoRun(written, real, this.spec));
    if (real.includes(PLACEHOLDER_SUFFIX + path.sep))
      throw new Error(`${written} lies in a folder of odd's own, which an agent may not change.`);
    return real;
  }

  /** Says which guard covers a file, by its name in the root. It follows no link, and the file need not exist. */
  explainGuard(name: string): "hidden" | "protected" | undefined {
    const file = path.join(this.root, name);
    if (this.guards.hidden.rules.hidesFile(file) || this.isHidden(file) || this.isRedacted(file)) return "hidden";
    return isInsideAny(file, this.spec.alwaysProtected) || this.guards.protected.has(file, file) ? "protected" : undefined;
  }

  /** Opens a regular file. Anything else, such as a pipe, could block for ever. */
  async open(written: string): Promise<FileHandle> {
    const real = this.readable(written);
    const redacted = this.guards.hidden.showWithoutCredentials(real);
    if (redacted !== undefined) return openText(redacted);
    let handle: FileHandle | undefined;
    try {
      const stats = tryStat(real);
      if (stats && !stats.isFile())
        throw new Error(stats.isDirectory() ? "it is a folder; use list" : "it is not a regular file");
      handle = await fs.promises.open(real, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
      verifyLocation(handle.fd, real);
      return handle;
    } catch (error) {
      await handle?.close();
      throw new Error(`Cannot read ${written}: ${errorReason(error)}.${this.suggestNamesake(real)}`);
    }
  }

  list(written: string): fs.Dirent[] {
    const real = this.readable(written);
    const suggestion = this.suggestNamesake(real);
    if (suggestion) throw new Error(`There is no folder ${written}.${suggestion}`);
    return this.#explained("list", written, () => {
      if (!fs.statSync(real).isDirectory()) throw new Error("it is a file; use read");
      return inFolder(real, (folder) => fs.readdirSync(folder, { withFileTypes: true }));
    });
  }

  /** The write is atomic and goes to a new file, so it never follows a hard link. It does follow a symbolic link. */
  write(written: string, content: string | Uint8Array): void {
    const real = this.writable(written, Buffer.from(content).toString());
    this.#explained("write", written, () => {
      // The folder of a file that is itself the declared path is not ours to put a temporary file in.
      if (!isInsideAny(path.dirname(real), this.#writableTrees)) return overwriteFile(real, content);
      inFolder(path.dirname(real), (folder) => writeNewFile(path.join(folder, path.basename(real)), content));
    });
    this.guards.hidden.activity.addFile(real);
  }

  get #writableTrees(): string[] {
    return [...writablePaths(this.spec), ...this.scratch.readable];
  }

  #confine(written: string, key: string): string {
    const trees = [...readablePaths(this.spec), ...this.scratch.readable];
    const { plain, real } = this.locate(written);
    if (!isInsideAny(real, trees)) {
      const seemsInside = isInsideAny(path.isAbsolute(written) ? this.scratch.toReal(plain) : plain, trees);
      const how = seemsInside ? "leads, through a link," : "is";
      throw new Error(`${written} ${how} outside the sandbox root, ${this.root}. Only ${key} in the agent file could allow it.`);
    }
    if (this.isHidden(real) || (plain !== real && !tryStat(real)?.isDirectory() && this.guards.hidden.rules.hidesFile(plain)))
      throw new Error(whyHidden(written, real, this.spec));
    return real;
  }

  #explained<T>(verb: string, written: string, action: () => T): T {
    try {
      return action();
    } catch (error) {
      const reason = errorCode(error) === "EEXIST" ? "a part of the path is not a folder" : errorReason(error);
      throw new Error(`Cannot ${verb} ${written}: ${reason}.`);
    }
  }
}
