import path from "node:path";
import ignore from "ignore";
import { findRepositoryRoot } from "../../util/files.js";
import { readSettingsFile } from "../files/file-system.js";
import type { Repository } from "./repository.js";
import { readGlobalIgnore } from "./user-settings.js";

const matches = (patterns: string, name: string): boolean =>
  ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns).ignores(name);

/** Returns what is left of a pattern's parts once they have matched these folders. A `**` can do so in several ways. */
function descend([part, ...rest]: string[], folders: string[]): string[][] {
  const [folder, ...inner] = folders;
  if (!part) return [];
  if (folder === undefined) return [[part, ...rest]];
  if (part === "**") return [...descend(rest, folders), ...descend([part, ...rest], inner)];
  return matches(`/${part}`, folder) ? descend(rest, inner) : [];
}

/** Rewrites the rules of an ignore file, so that they mean the same in the folder to which `folders` lead from there. */
function moveRules(text: string, folders: string[]): string[] {
  return text.split(/\r?\n/).flatMap((line) => {
    const [, sign = "", pattern = ""] = /^\ufeff?(!?)(.*)/s.exec(line) ?? [];
    // A pattern without a slash before its end holds at any depth.
    if (line.startsWith("#") || !/\/./.test(pattern.trimEnd())) return sign + pattern;
    return descend(pattern.replace(/^\//, "").split("/"), folders).map((parts) => `${sign}/${parts.join("/")}`);
  });
}

/**
 * Returns the ignore rules that hold in a folder and are written outside it, as the text of one file in it. They come from the
 * user's global file, the repository's `info/exclude`, and the `.gitignore` files above the folder.
 */
export function readOuterIgnoreRules(folder: string, known: Repository): string {
  const top = findRepositoryRoot(folder);
  if (!top) return "";
  const repository = known.at(top);
  const folders = path.relative(top, folder).split(path.sep).filter(Boolean);
  const read = (file: string, depth: number): string[] => moveRules(readSettingsFile(file) ?? "", folders.slice(depth));
  const common = repository.folders()?.common;
  const rules = [
    ...moveRules(readGlobalIgnore(repository, known.untrusted).patterns, folders),
    ...(common ? read(path.join(common, "info/exclude"), 0) : []),
    ...folders.flatMap((_, depth) => read(path.join(top, ...folders.slice(0, depth), ".gitignore"), depth)),
  ].join("\n");
  // Rules that ignore any name, as those of a repository of dotfiles do, cannot tell work from build output.
  return matches(rules, "\u0001") ? "" : rules;
}
