// The run's own changes, for an action that publishes them. Unlike a diff that is only read, this one must be whole and exact.
import fs from "node:fs";
import path from "node:path";
import type { Publication } from "../../actions/action.js";
import type { Thread } from "../../core/thread.js";
import { readOuterIgnoreRules } from "../../sandbox/git/ignore-rules.js";
import { Repository } from "../../sandbox/git/repository.js";
import { findProgram } from "../../sandbox/programs.js";
import { writablePaths } from "../../sandbox/spec.js";
import { TemporaryFolder } from "../../sandbox/temporary-folder.js";
import { findRepositoryRoot } from "../../util/files.js";
import { buildPatch, type Patch } from "../../workspace/patch.js";
import { dropCounts, getPatchPrefix, initRepository, SnapshotGit } from "../../workspace/snapshot-git.js";
import type { RunResources } from "../resources.js";
import { type ChangedFile, listChangedFiles } from "./undo.js";

const MAX_FILE_BYTES = 50 * 2 ** 20;
const USE_PATCH = "Run the agent with --patch.";

/** Lends a new repository with an empty work tree. It has none of the user's settings or hooks. */
export async function withEmptyRepository<T>(resources: RunResources, work: (git: SnapshotGit) => Promise<T>): Promise<T> {
  const { env, store } = resources.runtime;
  const { spec } = resources.sandboxes.for(resources.prepared.top);
  const program = findProgram("git", env, [...writablePaths(spec), spec.copiedFrom ?? spec.root]);
  if (!program) throw new Error("A pull request needs git. Install it, and put it on PATH.");
  const folder = new TemporaryFolder(env, "odd-git-", store.locksFolder);
  try {
    const git = new SnapshotGit(program, path.join(folder.path, "root"), path.join(folder.path, "git"));
    fs.mkdirSync(git.root);
    initRepository(git.folder);
    return await work(git);
  } finally {
    folder.remove();
  }
}

/** Fills the index with one side of the changed files, and returns the id of that tree. */
async function stageVersions(git: SnapshotGit, files: ChangedFile[], side: "before" | "now"): Promise<string> {
  fs.rmSync(git.root, { recursive: true });
  fs.mkdirSync(git.root);
  for (const { name, [side]: version } of files) {
    if (!version) continue;
    if (!version.bytes) throw new Error(`${name} is too large or unreadable, so its change is unknown. ${USE_PATCH}`);
    const file = path.join(git.root, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    if (version.kind === "link") fs.symlinkSync(version.bytes, file);
    else fs.writeFileSync(file, version.bytes, { mode: version.mode & 0o100 ? 0o700 : 0o600 });
  }
  await git.run(["read-tree", "--empty"]);
  await git.stage(files.flatMap((file) => (file[side] ? file.name : [])));
  return git.ask(["write-tree"]);
}

/** Makes the patch of a run in place from its checkpoints. */
async function collectInPlace({ checkpoints, prepared }: RunResources, git: SnapshotGit, prefix: string): Promise<Patch> {
  const doubt = await checkpoints.explainUnknownChanges();
  if (doubt) throw new Error(`The run's own changes are unknown: ${doubt}. ${USE_PATCH}`);
  const files = await listChangedFiles(await checkpoints.load(), MAX_FILE_BYTES);
  git.setAttributes([]);
  const tree = await stageVersions(git, files, "before");
  await stageVersions(git, files, "now");
  return buildPatch({ git, tree, prefix, redactor: prepared.redactor });
}

/** Rejects if the patch would lack or alter some of the work, or touches a file that is ignored, hidden, protected or filtered. */
export function collectChangesToPublish(resources: RunResources, { log }: Thread): Promise<Publication> {
  const { copy, runtime } = resources;
  const { spec, workspace } = resources.sandboxes.for(resources.prepared.top);
  const original = spec.copiedFrom ?? spec.root;
  const top = findRepositoryRoot(original) ?? original;
  const prefix = getPatchPrefix(original);
  return withEmptyRepository(resources, async (git) => {
    const ofCopy = await copy?.collectPatch?.([...log.state.writtenFiles]);
    const { patch, omissions } = ofCopy ?? (await collectInPlace(resources, git, prefix));
    if (omissions.length) throw new Error(`The changes cannot be published as they are. ${omissions.join(" ")}`);
    const files = patch ? (await git.list(["apply", "--numstat", "-z"], { input: patch })).map(dropCounts) : [];
    const repository = new Repository(top, runtime.env, [original, ...writablePaths(spec)]);
    const attributes = repository.readAttributes(files);
    const untracked = files.filter((name) => !repository.tracks(path.join(top, name)));
    const readRules = (): string => readOuterIgnoreRules(top, repository);
    const ignored = await new SnapshotGit(git.program, top, git.folder).filterIgnored(untracked, [""], readRules);
    for (const name of files) {
      const refuse = (reason: string, fix = "A pull request may not hold such a file."): Error =>
        new Error(`The run has changed ${name}, which ${reason}. ${fix}`);
      // odd runs no filter, so a file of Git LFS would go into the history whole, and one of git-crypt unencrypted.
      const { filter = "unset" } = attributes.get(name) ?? {};
      if (filter !== "unset") throw refuse(`git stores through the filter "${filter}"`, "Commit that change yourself.");
      if (ignored.has(name)) throw refuse("git ignores");
      const guard = workspace.explainGuard(name.slice(prefix.length));
      if (guard) throw refuse(`is ${guard}`);
    }
    return { patch, files };
  });
}
