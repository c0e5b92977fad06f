// Writes the patch between a tree and the index of one of odd's own repositories.
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import type { Redactor } from "../core/redact.js";
import type { Repository } from "../sandbox/git/repository.js";
import { errorMessage, isFullDisk } from "../util/errors.js";
import { tryLstat } from "../util/files.js";
import { sha256 } from "../util/hash.js";
import { unique } from "../util/json.js";
import { dropCounts, initRepository, joinNames, SnapshotGit } from "./snapshot-git.js";

/** Without a repository, git reads no attributes, and so it converts no file. */
const EXACT_APPLY = "git --git-dir=/dev/null -c core.autocrlf=false -c core.attributesFile=/dev/null apply";
const LFS_VERSION = "version https://git-lfs.github.com/spec/v1\n";

interface Comparison {
  git: SnapshotGit;
  tree: string;
  prefix: string;
  redactor: Redactor;
}

export interface Patch {
  patch: string;
  /** A sentence for each piece of work that the patch lacks or has altered. */
  omissions: string[];
  /** Says if the patch needs another command than a plain `git apply`. */
  warning?: string;
}

async function listChanged({ git, tree }: Comparison, ...options: string[]): Promise<{ name: string; isBinary: boolean }[]> {
  const lines = await git.list(["diff-index", "--cached", "--numstat", "-z", ...options, tree]);
  return lines.map((line) => ({ name: dropCounts(line), isBinary: line.startsWith("-") }));
}

/** Returns the changed files of one kind of which either version passes a test. */
async function findChanged(comparison: Comparison, kind: "text" | "binary", test: (bytes: Buffer) => boolean): Promise<string[]> {
  const { git, tree } = comparison;
  const read = (object: string): Promise<Buffer> => git.run(["cat-file", "blob", object], { harmlessCode: 128 });
  const names: string[] = [];
  for (const { name, isBinary } of await listChanged(comparison))
    if (isBinary === (kind === "binary") && [await read(`${tree}:${name}`), await read(`:0:${name}`)].some(test))
      names.push(name);
  return names;
}

/** Compares the index with the tree, and takes the secrets out. */
export async function buildPatch(comparison: Comparison): Promise<Patch> {
  const { git, tree, prefix, redactor } = comparison;
  const diff = (except: string[] = []): Promise<Buffer> => {
    const options = ["--cached", "--patch", "--binary", `--src-prefix=a/${prefix}`, `--dst-prefix=b/${prefix}`];
    return git.run(["diff-index", ...options, tree, "--", ...except.map((name) => `:(exclude,literal)${name}`)]);
  };
  let patch = await diff();
  // JSON holds only Unicode, so text in another encoding must be stored as binary.
  if (!isUtf8(patch)) {
    const names = await findChanged(comparison, "text", (bytes) => !isUtf8(bytes));
    git.setAttributes(names.map((name) => [name, "-diff"]));
    patch = await diff();
  }
  const hasSecret = (bytes: Buffer): boolean => redactor.text(String(bytes)) !== String(bytes);
  const withheld = patch.includes("\nGIT binary patch\n") ? await findChanged(comparison, "binary", hasSecret) : [];
  const text = String(withheld.length ? await diff(withheld) : patch);
  const redacted = redactor.text(text);
  const omissions = withheld.map((name) => `${name} is binary and holds a secret, so it is left out of the patch.`);
  if (redacted !== text) omissions.push("A secret was redacted in the patch, so it differs from the work and may not apply.");
  return { patch: redacted, omissions };
}

/** What `git apply` does to a changed file. */
interface Conversion {
  name: string;
  /** The filter that it runs, if the config defines it. */
  filter?: string;
  /** The attributes by which it converts the file before it compares it, and those by which it converts the result back. */
  before: string;
  after: string;
}

async function listConversions(comparison: Comparison, target: Repository, settings: Map<string, string>): Promise<Conversion[]> {
  const changed = await listChanged(comparison);
  const attributes = target.readAttributes(changed.map(({ name }) => comparison.prefix + name));
  const isAutomatic = /^(true|input|yes|on|1)$/i.test(settings.get("core.autocrlf") ?? "");
  return changed.map(({ name, isBinary }) => {
    const own = attributes.get(comparison.prefix + name) ?? {};
    const { filter, ident, eol, text = own.crlf, "working-tree-encoding": encoding = "unset" } = own;
    const isEncoded = encoding !== "unset";
    const after = [isEncoded && `working-tree-encoding=${encoding}`, ident === "set" && "ident"].filter(Boolean).join(" ");
    // git keeps a file's line ends if it sees CRLF in the hunks, which it cannot in binary ones.
    const mode = text ?? (eol === "lf" || eol === "crlf" ? "set" : isAutomatic ? "auto" : "unset");
    const lineEnds = !isBinary || isEncoded || mode === "unset" ? "" : mode === "auto" ? " text=auto" : " text";
    const isDefined = ["clean", "smudge", "process"].some((key) => settings.get(`filter.${filter}.${key}`));
    return { name, filter: isDefined ? filter : undefined, before: after + lineEnds, after };
  });
}

/** Does what the clean filter of Git LFS would. Its smudge filter passes on what is not a pointer, so a new version stays whole. */
function replaceByPointer(file: string): void {
  const content = tryLstat(file)?.isFile() ? fs.readFileSync(file) : undefined;
  if (!content?.length || content.toString("latin1", 0, LFS_VERSION.length) === LFS_VERSION) return;
  fs.writeFileSync(file, `${LFS_VERSION}oid sha256:${sha256(content)}\nsize ${content.length}\n`);
}

/** Compares the changed files again, in a repository that has the target's hash function and converts them as it does. */
async function buildConverted(comparison: Comparison, conversions: Conversion[], objectFormat?: string): Promise<Patch> {
  const list = async (filter: string): Promise<string[]> =>
    (await listChanged(comparison, `--diff-filter=${filter}`)).map(({ name }) => name);
  const folder = fs.mkdtempSync(path.join(comparison.git.folder, "converted-"));
  try {
    const git = new SnapshotGit(comparison.git.program, comparison.git.root, path.join(folder, "git"));
    const earlier = path.join(folder, "earlier");
    initRepository(git.folder, objectFormat);
    fs.mkdirSync(earlier);
    const existed = await list("DMT");
    const env = await comparison.git.openTree(comparison.tree, earlier);
    await comparison.git.run(["checkout-index", "-z", "--stdin"], { input: joinNames(existed), env });
    for (const { name, filter } of conversions) if (filter && existed.includes(name)) replaceByPointer(path.join(earlier, name));
    git.setAttributes(conversions.flatMap(({ name, before }) => (before ? [[name, before]] : [])));
    await git.stage(existed, { GIT_WORK_TREE: earlier });
    const tree = await git.ask(["write-tree"]);
    await git.run(["read-tree", "--empty"]);
    git.setAttributes(conversions.flatMap(({ name, after }) => (after ? [[name, after]] : [])));
    await git.stage(await list("AMT"));
    // This drops the files' times from the index. With them, git would compare a file as it lies there, and not as it was converted.
    await git.run(["read-tree", await git.ask(["write-tree"])]);
    return await buildPatch({ ...comparison, git, tree });
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * `git apply` converts a file as for a commit before it compares it with a patch. This returns the patch that fits in `target`.
 * odd runs no filter, since one could run what an agent has written, so an unknown filter gives the exact patch and a warning.
 */
export async function adaptPatch(comparison: Comparison, exact: Patch, target: Repository): Promise<Patch> {
  const settings = new Map(target.settings().map(({ key, value }) => [key, value]));
  const objectFormat = settings.get("extensions.objectformat");
  const conversions = await listConversions(comparison, target, settings);
  const advice = `Apply the patch at the top of the repository with: ${EXACT_APPLY} FILE`;
  const keepExact = (cause: string): Patch => ({ ...exact, warning: `${cause}. ${advice}` });
  const filtered = conversions.flatMap(({ name, filter }) => (filter && filter !== "lfs" ? comparison.prefix + name : []));
  if (filtered.length) return keepExact(`git runs a filter on ${filtered.join(", ")}, so a plain git apply can fail`);
  if (objectFormat !== "sha256" && !conversions.some(({ filter, before }) => filter || before)) return exact;
  try {
    const { patch, omissions } = await buildConverted(comparison, conversions, objectFormat);
    return { patch, omissions: unique([...exact.omissions, ...omissions]) };
  } catch (error) {
    if (isFullDisk(error)) throw error;
    return keepExact(`git cannot convert a file as its attributes say (${errorMessage(error).split("\n").at(-1)})`);
  }
}
