import { orUndefined } from "../util/errors.js";
import { isObject, mapValues, unique } from "../util/json.js";
import { findUrlPasswords } from "../util/url-passwords.js";
import { escapeRegExp } from "../util/wildcard.js";

export const REDACTED = "[redacted]";
const MIN_SECRET_LENGTH = 8;
/** A value that is only likely to be a secret must be longer, so that it does not damage ordinary text. */
const MIN_LIKELY_SECRET_LENGTH = 12;

/** A short run of letters, such as "postgres", also occurs in code and prose, which redaction would corrupt. */
const isWord = (value: string): boolean => /^\p{L}{1,11}$/u.test(value);

/** Event keys that are never redacted: a resume needs them, and a short password may be part of a name or path. */
const STRUCTURAL_KEYS = new Set([
  ...["type", "role", "stopReason", "kind", "status", "objection", "isolation", "provider", "unattended"],
  ...["id", "callId", "requestId", "position", "filesHash", "targetHash", "tool", "name", "file", "cwd", "root", "envFile"],
]);
/** The values under these keys come from users, models or tools, so all of their strings are redacted. */
const USER_DATA_KEYS = new Set(["arguments", "args", "result", "output", "inputs", "items", "parameters", "native", "tags"]);

/** Whether redaction changed signed reasoning, which the provider would then reject. */
function invalidatesSignature(native: unknown, redacted: unknown): boolean {
  const json = JSON.stringify(native) ?? "";
  return json.includes('"signature":') && json !== JSON.stringify(redacted);
}

/** Takes secrets out of text. No other code does that. */
export class Redactor {
  #secrets: string[] = [];
  #pattern: RegExp | undefined;
  /** A short password is redacted only in its context, such as its URL. This maps each such text to its redacted form. */
  readonly #replacements = new Map<string, string>();

  add(secret: string): void {
    // A value of several lines may be met a page or a line at a time, or with its line ends escaped.
    const forms = [secret, JSON.stringify(secret).slice(1, -1), ...secret.split(/\r?\n/).map((line) => line.trim())];
    this.#include(forms.filter((form) => form.length >= MIN_SECRET_LENGTH && !isWord(form)));
  }

  /** Works like `add`, but a value that is a word is still redacted after its name, as `env` prints it. */
  addVariable(name: string, value: string): void {
    if (isWord(value) && value.length >= MIN_SECRET_LENGTH) this.#addInContext(`${name}=`, value, "");
    else this.add(value);
  }

  addLikely(value: string): void {
    if (value.length >= MIN_LIKELY_SECRET_LENGTH) this.add(value);
  }

  /** A long password is redacted everywhere, and a short one inside its URL only. */
  addUrlPasswords(text: string): void {
    for (const { before, password, after } of findUrlPasswords(text)) {
      this.addLikely(password);
      this.addLikely(orUndefined(() => decodeURIComponent(password)) ?? "");
      if (password.length < MIN_LIKELY_SECRET_LENGTH) this.#addInContext(before, password, after);
    }
  }

  #addInContext(before: string, secret: string, after: string): void {
    this.#replacements.set(before + secret + after, before + REDACTED + after);
    this.#include([before + secret + after]);
  }

  #include(forms: string[]): void {
    const fresh = forms.filter((form) => !this.#secrets.includes(form));
    if (!fresh.length) return;
    this.#secrets = unique([...this.#secrets, ...fresh]).sort((a, b) => b.length - a.length);
    this.#pattern = new RegExp([REDACTED, ...this.#secrets].map(escapeRegExp).join("|"), "g");
  }

  get maxSecretLength(): number {
    return this.#secrets[0]?.length ?? 0;
  }

  text(text: string): string {
    return this.#pattern ? text.replace(this.#pattern, (secret) => this.#replacements.get(secret) ?? REDACTED) : text;
  }

  /** Redacts every string of a JSON value, and its keys too, since a tool may return an object that has tokens as keys. */
  value<T>(value: T): T {
    const visit = (item: unknown): unknown => {
      if (typeof item === "string") return this.text(item);
      if (Array.isArray(item)) return item.map(visit);
      return isObject(item)
        ? Object.fromEntries(Object.entries(item).map(([key, inner]) => [this.text(key), visit(inner)]))
        : item;
    };
    return this.#pattern ? (visit(value) as T) : value;
  }

  /** Redacts an event as `value` would, but keeps the fields that a resume needs. */
  event<T>(event: T): T {
    const visit = (item: unknown): unknown => {
      if (Array.isArray(item)) return item.map(visit);
      if (!isObject(item)) return this.value(item);
      if (item.type === "image") return item;
      if (item.type === "document") return { ...item, text: this.value(item.text) };
      const shown = mapValues(item, (inner, key) => {
        if (STRUCTURAL_KEYS.has(key)) return inner;
        return USER_DATA_KEYS.has(key) ? this.value(inner) : visit(inner);
      });
      if (item.type === "thinking" && invalidatesSignature(item.native, shown.native)) shown.native = undefined;
      return shown;
    };
    return this.#mayHoldSecret(event) ? (visit(event) as T) : event;
  }

  /** Most events hold no secret, and then need no copy. An object with `toJSON`, such as a URL, does not show what it holds. */
  #mayHoldSecret(value: unknown): boolean {
    if (!this.#pattern) return false;
    if (typeof value === "string") return value.search(this.#pattern) >= 0;
    if (typeof value !== "object" || value === null) return false;
    return (
      "toJSON" in value || Object.entries(value).some(([key, inner]) => this.#mayHoldSecret(key) || this.#mayHoldSecret(inner))
    );
  }

  /** Redacts streamed text. An ending that might be the start of a secret is held back until the next piece arrives. */
  stream(): { push(piece: string): string; flush(): string } {
    let held = "";
    const release = (piece: string, isLast: boolean): string => {
      const text = held + piece;
      const end = isLast ? text.length : this.#safeLength(text);
      held = text.slice(end);
      return this.text(text.slice(0, end));
    };
    return { push: (piece) => release(piece, false), flush: () => release("", true) };
  }

  #safeLength(text: string): number {
    for (let start = Math.max(0, text.length - this.maxSecretLength + 1); start < text.length; start++) {
      const end = text.slice(start);
      if (!this.#secrets.some((secret) => secret.length > end.length && secret.startsWith(end))) continue;
      const matches = [...text.matchAll(this.#pattern as RegExp)];
      const around = matches.find((match) => match.index < start && start < match.index + match[0].length);
      return around?.index ?? start;
    }
    return text.length;
  }
}

const splitWords = (name: string): string[] => name.replace(/([a-z])([A-Z])/g, "$1_$2").split(/[^a-zA-Z]+/);

/** Whether a variable's name says that its value is a secret. */
export function namesSecret(name: string): boolean {
  return splitWords(name).some((word) => /^(KEY|TOKEN|SECRET|PASS|PASSWORD|PAT)$/i.test(word));
}

/** Whether a variable's name only suggests a secret, as `PGPASSWORD` and `SENTRY_DSN` do. `PWD` itself is the current folder. */
export function suggestsSecret(name: string): boolean {
  const isSecretWord = (word: string): boolean => /(KEY|TOKEN|SECRET|PASSWORD|PASSWD)$|^(PWD|AUTH|CREDENTIALS|DSN)$/i.test(word);
  return name !== "PWD" && splitWords(name).some(isSecretWord);
}
