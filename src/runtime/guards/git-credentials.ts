import type { Redactor } from "../../core/redact.js";
import type { GitSetting } from "../../sandbox/git/repository.js";
import { findUrlPasswords } from "../../util/url-passwords.js";
import { joinWords } from "../../util/words.js";

/** A token in the place of a user name, as in `https://TOKEN@host`. A real name is short, or has no digit. */
const TOKEN_AS_USER = /https?:\/\/(?=[\w-]*\d)([\w-]{20,})(?::[^\s@]*)?@/g;
const SECRET_HEADER = /^[\w-]*(?:authorization|token|key|cookie|secret)[\w-]*:\s*(?:(basic|bearer|token) +)?(.+)$/i;

/** The credentials of a setting, other than the password of a URL. */
function findTokens({ key, value }: GitSetting): string[] {
  if (key.endsWith(".extraheader")) {
    const [, scheme = "", token] = SECRET_HEADER.exec(value.trim()) ?? [];
    const login = token && /basic/i.test(scheme) ? Buffer.from(token, "base64").toString().split(":") : [];
    // The user name is the token only where there is no password.
    return token ? [token, login.slice(1).join(":") || (login[0] ?? "")] : [];
  }
  const pattern = key.startsWith("credential.") ? /password=([^\s;"'$][^\s;"']*)/g : TOKEN_AS_USER;
  return [...`${key} ${value}`.matchAll(pattern)].map(([, token = ""]) => token);
}

/** Redacts the credentials in a repository's git config. Returns a warning if there are any, since not every sandbox can hide them. */
export function redactGitCredentials(settings: GitSetting[], redactor: Redactor): string[] {
  const names = new Set<string>();
  for (const setting of settings) {
    const text = `${setting.key} ${setting.value}`;
    const tokens = findTokens(setting);
    if (!tokens.length && !findUrlPasswords(text).length) continue;
    for (const token of tokens) redactor.addLikely(token);
    redactor.addUrlPasswords(text);
    // The middle of a key may be a URL that holds the credential.
    names.add(setting.key.replace(/\..*:.*\./, ".*."));
  }
  if (!names.size) return [];
  return [
    `The repository's git config holds credentials, in ${joinWords([...names], "and")}. ` +
      "They are redacted, but only bubblewrap keeps them from commands. " +
      "Move them to a credential helper; with actions/checkout, set persist-credentials: false.",
  ];
}
