// Recognizes well-known secret files, by their names or, where a name could also be a certificate's, by their content.

import fs from "node:fs";
import path from "node:path";
import { once } from "../../util/async.js";
import { orUndefined } from "../../util/errors.js";
import { relativePath, tryStat } from "../../util/files.js";
import { readSettingsFile } from "./file-system.js";

export const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "i");

const SECRET_NAME = anyOf(
  /^([._]netrc|\.envrc(\.(local|private))?|\.dev\.vars(\.(?!example$|sample$).+)?|\.git-credentials|\.pgpass|\.vault-token)$/,
  /(?<!example|sample|template)\.env$|\.tfstate(\.(\d+\.)?backup)?$/,
  /^(\.terraformrc|credentials\.tfrc\.json|\.s3cfg|\.boto|application_default_credentials\.json)$|(^|\.)kubeconfig$/,
  /^id_(rsa|dsa|ecdsa|ed25519)(_sk)?$|\.ppk$|^(?!.*(trust|cacert|debug)).*\.(p12|pfx|jks|keystore)$/,
  /^service[-_]?account([-_]?key)?\.json$/,
);
/** The files in which the tools of clouds keep a login. Their names alone are ordinary. */
const CLOUD_LOGIN = anyOf(
  /\/\.aws\/(credentials|(sso|cli)\/cache\/.+)$|\/\.kube\/config$|\/\.docker\/config\.json$|\/\.cargo\/credentials(\.toml)?$/,
  /\/\.azure\/(accessTokens|msal_token_cache|service_principal_entries)\.\w+$|\/\.config\/gh\/hosts\.yml$/,
  /\/gcloud\/(credentials\.db|access_tokens\.db|legacy_credentials\/.+)$/,
);
const LOGIN_FOLDER = /\/(\.aws|\.kube|\.docker|\.cargo|\.azure|\.ssh|gh|gcloud)(\/|$)/;
/** Keys can have any name, so the content of these files decides. */
const MAY_BE_KEY = /^[^.]+$|\.(pem|key|p8|pk8|priv|asc|crt|json|txt)$/i;
const KEY_CONTENT = anyOf(
  /(^|\n)[^\S\n]*-----BEGIN [A-Z\d ]*PRIVATE KEY|(^|\n)[^\S\n]*aws_secret_access_key\s*=/,
  /"private_key"\s*:\s*"-----BEGIN|"type"\s*:\s*"(service_account|authorized_user)"|"SecretAccessKey"\s*:\s*"/,
  /^\s*\{\s*"(installed|web)"\s*:\s*\{[^{}]*"client_secret"/,
);
/** Most files of a project have one of these endings, which spares them the other tests. */
const SOURCE_FILE = /\.([cm]?[jt]sx?|map|md|pyc?|go|rs|java|[ch]|cpp|css|html)$/;
const MAX_KEY_BYTES = 64 * 1024;
/** Most data files are smaller than this, so that one read is enough. */
const FIRST_READ_BYTES = 4096;
const getKeyBuffer = once(() => Buffer.allocUnsafe(MAX_KEY_BYTES));

/** A value that only names a variable, as in `${NPM_TOKEN}`, is no credential. Indented lines continue a value in `.pypirc`. */
const CREDENTIAL_LINE = new RegExp(
  String.raw`^(?:[ \t#;]*(?:\S*:)?(?:_auth|_authToken|_?password|key|npmAuthToken|npmAuthIdent)[ \t]*[=:]` +
    String.raw`(?![ \t]*["']?\$\{[\w?]+\}["']?[ \t]*\r?$))` +
    String.raw`.*(?:\r?\n[ \t]+[^\s:=]+=*[ \t]*(?=\r?$))*\r?\n?`,
  "gim",
);
const URL_LOGIN = /(?<=:\/\/)(?![^\s/@]*\$\{)[^\s/]+@/g;
const GIT_CONFIG = /\.(git|bare)\/((modules|worktrees)\/.+\/)?config(\.worktree)?$/;
/** A key may follow its section on one line, and a backslash continues a value. The user of an SSH address is no credential. */
const GIT_CREDENTIAL = new RegExp(
  String.raw`(?<=^|\])[ \t#;]*(?:extraHeader|\w*(?:pass|password|token|secret)|helper(?=.*password=))[ \t]*=(?:.*\\\r?\n)*.*|` +
    String.raw`(?<=https?:\/\/)[^\s/]+@`,
  "gim",
);

const DEPENDENCY_FOLDER = anyOf(
  /(^|\/)(node_modules|site-packages|dist-packages|bower_components|\.?venv|\.tox|\.pnpm-store|Pods|_deps)\//,
  /(^|\/)(vendor\/[^/]+|\.terraform\/(modules|providers)|\.yarn\/(cache|unplugged)|\.build\/checkouts)\//,
  /(^|\/)(\.cargo\/(registry|git)|pkg\/mod|\.m2\/repository|\.gradle\/(caches|wrapper)|\.cache\/(uv|pip)|\.npm)\//,
);

/** Whether a package manager installed the file. The folders above the root do not count, since a project may lie anywhere. */
export function isDependency(file: string, root: string): boolean {
  return DEPENDENCY_FOLDER.test(file.startsWith(root + path.sep) ? file.slice(root.length) : relativePath(root, file));
}

/** A quick test for a scan. It passes every file that could be a secret or hold a registry's credentials. */
export const mayBeSecret = (folder: string, name: string): boolean =>
  !SOURCE_FILE.test(name) &&
  (MAY_BE_KEY.test(name) || SECRET_NAME.test(name) || isRegistrySettings(name) || LOGIN_FOLDER.test(folder));

/** A scan may ask this of every file in a data folder, so it makes as few system calls as it can. */
function holdsKey(file: string): boolean {
  const buffer = getKeyBuffer();
  // A command may have put a pipe in the file's place.
  const fd = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    let size = fs.readSync(fd, buffer, 0, FIRST_READ_BYTES, 0);
    if (size === FIRST_READ_BYTES) {
      if (fs.fstatSync(fd).size > MAX_KEY_BYTES) return false;
      size += fs.readSync(fd, buffer, size, MAX_KEY_BYTES - size, size);
    }
    return size ? KEY_CONTENT.test(buffer.toString("utf8", 0, size)) : isStandIn(file);
  } finally {
    fs.closeSync(fd);
  }
}

/** In a copy of the root, an empty file without any permission stands for a secret. */
const isStandIn = (file: string): boolean => ((tryStat(file)?.mode ?? 1) & 0o777) === 0;

/** Whether a regular file is a secret as a whole. It does not ask whether git tracks the file. */
export function isSecretFile(file: string, name: string): boolean {
  if (SECRET_NAME.test(name) || CLOUD_LOGIN.test(file)) return true;
  return (MAY_BE_KEY.test(name) || file.includes("/.ssh/")) && (orUndefined(() => holdsKey(file)) ?? isStandIn(file));
}

/** The same for any path, which need not exist. */
export const isWellKnownSecret = (file: string): boolean =>
  tryStat(file)?.isFile() === true && isSecretFile(file, path.basename(file));

export const isGitConfig = (file: string): boolean => GIT_CONFIG.test(file);
export const isRegistrySettings = (file: string): boolean => /(^|[\\/])\.(npmrc|pypirc|yarnrc\.yml)$/i.test(file);

/** The text of an `.npmrc`, git's config or a similar file without its credentials. It is undefined for any file that has none. */
export function readWithoutCredentials(file: string, isIncludedByGit = false): string | undefined {
  const isGits = !isRegistrySettings(file) && (isIncludedByGit || isGitConfig(file));
  if (!(isGits || isRegistrySettings(file)) || !tryStat(file)?.isFile()) return undefined;
  const text = readSettingsFile(file, 16 * MAX_KEY_BYTES);
  // A file that cannot be read may hold credentials, so it is shown empty. git would take an empty config for a real one.
  if (text === undefined) return isGits ? undefined : "";
  // A repository that a command has made can include any file, so both kinds of credentials are taken out of a config.
  const shown = text.replace(isGits ? GIT_CREDENTIAL : URL_LOGIN, "").replace(CREDENTIAL_LINE, "");
  return shown === text ? undefined : shown;
}
