// Every run records its project and commit. This reads git's files, since starting git would slow every start.
import path from "node:path";
import { findRepositoryRoot } from "../../util/files.js";
import { escapeRegExp } from "../../util/wildcard.js";
import { readLine, readPointer } from "./repository.js";

const COMMIT = /^[0-9a-f]{40}([0-9a-f]{24})?$/;

function readCommit(own: string, common: string): string | undefined {
  const head = readLine(path.join(own, "HEAD")) ?? "";
  const branch = /^ref: (refs\/\S+)$/.exec(head)?.[1];
  const findPacked = (name: string): string | undefined =>
    new RegExp(`^(\\w+) ${escapeRegExp(name)}$`, "m").exec(readLine(path.join(common, "packed-refs")) ?? "")?.[1];
  const commit = branch ? (readLine(path.join(common, branch)) ?? findPacked(branch)) : head;
  return commit && COMMIT.test(commit) ? commit : undefined;
}

/** Keeps only the host and the path, so that SSH and HTTPS clones agree, and no credential is recorded. */
function readRemote(common: string): string | undefined {
  const config = readLine(path.join(common, "config")) ?? "";
  const url = /^\[remote "origin"\][^[]*?^\s*url\s*=\s*"?([^"\s]+)/m.exec(config)?.[1] ?? "";
  const [, host, name] = /^(?:\w+:\/\/)?(?:.*@)?([\w.-]+)(?::\d+\/|:(?!\/\/)\/?|\/)([^?#]+)/.exec(url) ?? [];
  return name && url.includes(":") ? `${host}/${name.replace(/(\.git)?\/*$/, "")}` : undefined;
}

export function readProject(cwd: string): { project: string; commit?: string } {
  const top = findRepositoryRoot(cwd);
  if (!top) return { project: cwd };
  const own = readPointer(path.join(top, ".git")) ?? path.join(top, ".git");
  const common = readPointer(path.join(own, "commondir")) ?? own;
  return { project: readRemote(common) ?? top, commit: readCommit(own, common) };
}
