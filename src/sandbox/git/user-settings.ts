// What git in the sandbox gets of the user's settings.
import path from "node:path";
import { readSettingsFile } from "../files/file-system.js";
import { isReplaceable } from "../programs.js";
import type { GitSetting, Repository } from "./repository.js";

/** These settings say who commits, and decide the bytes of a commit. */
const SHARED = /^((user|author|committer)\.(name|email)|core\.(autocrlf|eol|safecrlf)|init\.defaultbranch|filter\..+\.required)$/;
const FILTER_COMMAND = /^(filter\..+)\.(clean|smudge|process)$/;
/** A command line with an assignment, an address, a long random word or a word for a secret could hold a token. */
const MAY_HOLD_TOKEN = /[=@:]|pass|token|secret|key|(^|[\s"'])(?=[\w+-]*\d)[\w+-]{12}/i;
const LFS_COMMANDS = new Map([
  ["filter.lfs.clean", "git-lfs clean -- %f"],
  ["filter.lfs.smudge", "git-lfs smudge -- %f"],
  ["filter.lfs.process", "git-lfs filter-process"],
]);

function shareSetting({ key, value, file }: GitSetting, repository: Repository): GitSetting[] {
  const filter = FILTER_COMMAND.exec(key)?.[1];
  if (!filter) return SHARED.test(key) ? [{ key, value }] : [];
  const lfs = value && LFS_COMMANDS.get(key);
  if (lfs) return [{ key, value: value.includes("--skip") ? lfs.replace(/ -- |$/, " --skip$&") : lfs }];
  // git reads the repository's own filters by itself. A repository that a command has made could include any file of the user's.
  if (!repository.listUserConfigs().includes(file)) return [];
  // git fails on a required filter that is missing. It would skip another one, and commit the file unfiltered.
  return [MAY_HOLD_TOKEN.test(value) ? { key: `${filter}.required`, value: "true" } : { key, value }];
}

const quote = (value: string): string => `"${value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;

function formatSetting({ key, value }: GitSetting): string {
  const [section, ...subsection] = key.split(".");
  const name = subsection.pop();
  return `[${section}${subsection.length ? ` ${quote(subsection.join("."))}` : ""}]\n${name} = ${quote(value)}\n`;
}

/** The global config of commands. None of it can hold a credential. */
export function buildGitConfig(repository: Repository, ignoreFile: string): string {
  const settings = [
    ...repository.settings().flatMap((setting) => shareSetting(setting, repository)),
    { key: "core.excludesFile", value: ignoreFile },
    { key: "safe.directory", value: "*" },
    // Checking out a remote's branch would otherwise write to the repository's config, and fail.
    { key: "branch.autoSetupMerge", value: "false" },
    // A hidden file that git tracks cannot be ignored, and would keep all others from being added.
    { key: "add.ignoreErrors", value: "true" },
  ];
  return settings.map(formatSetting).join("");
}

/** The patterns of the user's global ignore file, or a warning if an agent could have chosen that file. */
export function readGlobalIgnore(repository: Repository, untrusted: readonly string[]): { patterns: string; warning?: string } {
  const { env } = repository;
  // A command can make a repository whose config names any file.
  const setting = repository.settings().findLast(({ key, file }) => key === "core.excludesfile" && !file?.includes("/.git/"));
  const usual = path.join(env.XDG_CONFIG_HOME || `${env.HOME}/.config`, "git/ignore");
  const file = setting?.value.replace(/^~(?=\/)/, env.HOME ?? "~") ?? usual;
  const patterns = (path.isAbsolute(file) && readSettingsFile(file)) || "";
  const replaceable = patterns && [setting?.file ?? file, file].find((each) => isReplaceable(each, untrusted));
  if (!replaceable) return { patterns };
  const problem = `git in the sandbox does not use your global ignore file, because an agent could replace ${replaceable}.`;
  return { patterns: "", warning: `${problem} Copy its patterns to .git/info/exclude.` };
}
