import path from "node:path";
import { unique } from "../util/json.js";
import { joinNames, SnapshotGit } from "./snapshot-git.js";

const AUTHOR = ["-c", "user.name=odd", "-c", "user.email=odd@localhost"];
/** An entry of `ls-tree` or `ls-files --stage`: its mode, its object and its path. */
const ENTRY = /^(\d+) (?:\w+ )??([0-9a-f]{40,})(?: \d)?\t(.+)$/s;
const SUBMODULE = "160000";

/**
 * Gives a copy a repository with one commit, in place of a history that must stay hidden. The branch, its files and the index
 * are those of the `original` repository, without the paths that are left out. So `git status` and `git diff` say the same.
 */
export async function startNewHistory(original: SnapshotGit, isLeftOut: (name: string) => boolean): Promise<void> {
  const own = new SnapshotGit(original.program, original.root, path.join(original.root, ".git"));
  const isKept = (entry: string): boolean => {
    const [, mode, , name] = ENTRY.exec(entry) ?? [];
    return name !== undefined && mode !== SUBMODULE && !isLeftOut(name);
  };
  const stage = async (entries: string[]): Promise<void> => {
    await own.run(["read-tree", "--empty"]);
    await own.run(["update-index", "-z", "--index-info"], { input: joinNames(entries) });
  };

  const branch = (await original.ask(["branch", "--show-current"])) || "main";
  const format = await original.ask(["rev-parse", "--show-object-format"]);
  await own.run(["init", "-q", "--template=", `--initial-branch=${branch}`, `--object-format=${format}`]);
  // A repository without a commit has no tree to list.
  const committed = (await original.list(["ls-tree", "-r", "-z", "--full-tree", "HEAD"], { harmlessCode: 128 })).filter(isKept);
  const staged = (await original.list(["ls-files", "--stage", "-z"])).filter(isKept);
  const objects = unique([...committed, ...staged].map((entry) => `${ENTRY.exec(entry)?.[2]}\n`)).join("");
  const pack = await original.run(["pack-objects", "-q", "--stdout", "--window=0"], { input: objects, maxMB: 2047 });
  await own.run(["index-pack", "--stdin"], { input: pack });
  await stage(committed);
  const commit = await own.ask([...AUTHOR, "commit-tree", "-m", "Start", await own.ask(["write-tree"])]);
  await own.run([...AUTHOR, "update-ref", "HEAD", commit]);
  await stage(staged);
  await own.run(["update-index", "-q", "--unmerged", "--refresh"]);
}
