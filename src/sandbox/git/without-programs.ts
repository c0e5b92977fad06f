// Keeps a step that has a credential from running any program that an agent could have chosen, on PATH or in a repository.
import fs from "node:fs";
import path from "node:path";
import { errorCode, errorReason } from "../../util/errors.js";
import { isInsideAny, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { MAX_SETTINGS_FILE_BYTES } from "../../util/size-limits.js";
import { pickToolchainVariables } from "../backends/toolchains.js";
import { isReplaceable, trustedPath } from "../programs.js";
import type { Repository } from "./repository.js";

const ALWAYS = { "core.hooksPath": "/dev/null", "core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false" };
/** The keys whose value is a command. Most have a name of the author's choice in them, so each must be found to be overridden. */
const COMMAND_KEYS = [
  /^core\.(askpass|editor|pager|sshcommand|alternaterefscommand)$/,
  /^(alias|pager|sendemail|lfs\.extension|lfs\.customtransfer)\./,
  /^(diff\.external|sequence\.editor|interactive\.difffilter|submodule\..*\.update|(diff|merge)tool\..*\.path)$/s,
  /\.(clean|smudge|process|textconv|driver|helper|program|cmd|command|defaultkeycommand)$/,
];
/** An agent's repository may also set these keys. Any other key is refused, since new versions of git add commands. */
const HARMLESS_KEYS = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode|worktree)$/,
  /^core\.(autocrlf|eol|sparsecheckout|sparsecheckoutcone|hookspath|fsmonitor)$/,
  /^(branch|user|extensions|color|advice)\./,
  /^(remote|submodule)\.(.*\.)?(url|pushurl|fetch|push|tagopt|mirror|promisor|partialclonefilter|gh-resolved|active|branch)$/s,
  /^(pull\.rebase|push\.default|commit\.gpgsign|gc\.auto|index\.sparse|lfs\.repositoryformatversion|filter\..*\.required)$/s,
];
const GLOBAL_CONFIG_FILES = [".gitconfig", ".config/git/config"];
/** Bytes of a name that are not UTF-8 become this character. Such a name could not be passed back to git. */
const UNDECODED = "\ufffd";

const isCommand = (key: string): boolean => COMMAND_KEYS.some((pattern) => pattern.test(key));
const isKnown = (key: string): boolean => isCommand(key) || HARMLESS_KEYS.some((pattern) => pattern.test(key));
const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

function refuse(file: string, reason: string): never {
  throw new Error(`A step with a credential cannot run while ${file} ${reason}: git could run a program from there.`);
}

function readFolder(folder: string): fs.Dirent[] {
  try {
    return fs.readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    // A folder that odd cannot enter is skipped, since git cannot enter it either.
    if (errorCode(error) === "EACCES" && !tryStat(`${folder}/.`)) return [];
    return refuse(folder, `cannot be listed (${errorReason(error)})`);
  }
}

/** The config of every repository below a folder. `git status` also enters those that an agent has made inside the checkout. */
function findConfigFiles(folder: string): string[] {
  const entries = readFolder(folder);
  const isRepository = entries.some(({ name }) => /^(HEAD|objects)$/i.test(name));
  return entries.flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) return findConfigFiles(file);
    if (!isRepository || !/^config(\.worktree)?$/i.test(entry.name)) return [];
    // A link may lead to another file inside the sandbox than it does here.
    return entry.isFile() ? [file] : refuse(file, "is not a regular file");
  });
}

/** The variables under which git runs no hook and no command from the config of any repository that an agent can write. */
function buildGitEnvWithoutPrograms(repository: Repository, writable: readonly string[], home: string): Record<string, string> {
  // The step's HOME is its own, but `sandbox.write` paths appear in it.
  const global = GLOBAL_CONFIG_FILES.map((name) => path.join(home, name)).find((file) => isReplaceable(file, writable));
  if (global) refuse(global, "can be written by an agent");
  // No agent can write these, and they include the files that they name. But they may name a script that an agent can write.
  const usersOwn = repository.controls().map((control) => control.path);
  const found = writable.filter((tree) => tryStat(tree)?.isDirectory()).flatMap(findConfigFiles);
  const keys = unique([...usersOwn, ...found]).flatMap((file) => {
    const stats = tryStat(file);
    if (!stats?.isFile()) return [];
    if (stats.size > MAX_SETTINGS_FILE_BYTES && found.includes(file)) refuse(file, "is too large to check");
    const listed = repository.listConfigKeys(file);
    if (listed.some((key) => key.includes(UNDECODED))) refuse(file, "has a key that is not UTF-8");
    const unknown = usersOwn.includes(file) ? undefined : listed.find((key) => !isKnown(key));
    if (unknown) refuse(file, `sets ${JSON.stringify(unknown)}`);
    return listed.filter(isCommand);
  });
  const overrides = [...Object.entries(ALWAYS), ...unique(keys).map((key) => [key, key.endsWith(".textconv") ? "cat" : ""])];
  return {
    GIT_CONFIG_PARAMETERS: overrides.map((pair) => pair.map(quote).join("=")).join(" "),
    // The other protocols start a program. For a local path it is git with that repository's own hooks.
    GIT_ALLOW_PROTOCOL: "https:http",
  };
}

/** Changes a command's variables so that no program is taken from where an agent can write. Call it while no agent runs. */
export function avoidAgentPrograms(env: Record<string, string>, repository: Repository): Record<string, string> {
  // Commands can also write the git folder of a worktree, which lies outside the root.
  const gitFolder = repository.folders()?.common;
  const untrusted = [...repository.untrusted, ...(gitFolder && !isInsideAny(gitFolder, repository.untrusted) ? [gitFolder] : [])];
  const toolchains = pickToolchainVariables(env);
  const kept = Object.entries(env).filter(
    ([name, value]) => !(name in toolchains && value.startsWith("/") && isReplaceable(value, untrusted)),
  );
  const gitEnv = buildGitEnvWithoutPrograms(repository, untrusted, env.HOME ?? "/");
  return { ...gitEnv, ...Object.fromEntries(kept), PATH: trustedPath(env, untrusted) };
}
