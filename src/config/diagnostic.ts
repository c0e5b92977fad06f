import { REDACTED } from "../core/redact.js";
import type { Mistake } from "../expressions/value-type.js";
import { UserError } from "../util/errors.js";
import { relativePath } from "../util/files.js";
import { findSecrets } from "./secrets/secret-patterns.js";

export interface Source {
  file: string;
  text: string;
}

export interface Place {
  source: Source;
  start: number;
  end: number;
}

export interface Diagnostic extends Mistake {
  /** The path is relative to the current directory. */
  file: string;
  line: number;
  column: number;
  /** A note is advice: unlike a warning, it passes `--strict`. */
  severity: "error" | "warning" | "note";
}

/** A diagnostic with the line that it points into. */
export interface Finding extends Diagnostic {
  excerpt: { text: string; from: number; length: number };
}

export const withoutExcerpt = ({ excerpt: _excerpt, ...diagnostic }: Finding): Diagnostic => diagnostic;
export const isError = (diagnostic: Diagnostic): boolean => diagnostic.severity === "error";
export const headline = (d: Diagnostic): string => `${d.file}:${d.line}:${d.column} ${d.severity}: ${d.message}`;
export const startOfFile = (source: Source): Place => ({ source, start: 0, end: 0 });

export class InvalidFileError extends UserError {
  readonly diagnostics: Diagnostic[];
  readonly #findings: Finding[];

  constructor(findings: Finding[]) {
    super(findings.map((finding) => `${headline(finding)}\n  hint: ${finding.hint}`).join("\n"));
    this.#findings = findings;
    this.diagnostics = findings.map(withoutExcerpt);
  }

  get findings(): Finding[] {
    return this.#findings;
  }
}

/** A diagnostic points at a place, or at a value of the file. */
type Target = Place | { spot: Place };
type Wording = [code: string, message: string, hint: string];
type Entry = Mistake & { severity: Diagnostic["severity"]; place: Place };

const placeKey = ({ source, start }: Place): string => `${source.file}:${start}`;

/** Limits the diagnostics of one file. The limits differ, so that notes and warnings cannot crowd out errors. */
const MAX_PER_FILE = { error: 400, warning: 200, note: 100 };
/** How much of a long line is looked at, on each side of a place. */
const MAX_EXCERPT_CONTEXT = 2000;

/** Collects every problem, so that all can be reported together. */
export class Problems {
  /** The entries of each file, by their position and message. So a base that is reached twice is reported once. */
  readonly #files = new Map<string, Map<string, Entry>>();
  readonly #secrets = new Set<string>();
  readonly #suppressed = new Set<string>();

  readonly error = this.#add.bind(this, "error");
  readonly warning = this.#add.bind(this, "warning");
  readonly note = this.#add.bind(this, "note");

  report(target: Target, { code, message, hint }: Mistake): void {
    this.error(target, code, message, hint);
  }

  /** Whether further diagnostics about this file would be dropped. */
  isFull({ source }: Place): boolean {
    return (this.#files.get(source.file)?.size ?? 0) >= MAX_PER_FILE.error;
  }

  /** Ignores later diagnostics at this place, because they would only repeat the first mistake. */
  suppress(place: Place): void {
    this.#suppressed.add(placeKey(place));
  }

  /** Keeps a value out of every message and excerpt. */
  redact(secret: string): void {
    if (secret) this.#secrets.add(secret);
  }

  /** Lists the findings in the order of their files, then of their lines. */
  findings(cwd: string): Finding[] {
    const sort = (entries: Map<string, Entry>): Entry[] => [...entries.values()].sort((a, b) => a.place.start - b.place.start);
    return [...this.#files.values()].flatMap(sort).map((entry) => this.#locate(entry, cwd));
  }

  #add(severity: Entry["severity"], target: Target, ...[code, message, hint]: Wording): undefined {
    const place = "spot" in target ? target.spot : target;
    const entries = this.#files.get(place.source.file) ?? new Map<string, Entry>();
    const key = `${place.start}:${message}`;
    if (entries.size >= MAX_PER_FILE[severity] || entries.has(key) || this.#suppressed.has(placeKey(place))) return;
    this.#files.set(place.source.file, entries.set(key, { place, severity, code, message, hint }));
  }

  #locate({ place, severity, code, message, hint }: Entry, cwd: string): Finding {
    const { text, file } = place.source;
    const start = Math.min(place.start, text.trimEnd().length);
    const lineStart = start ? text.lastIndexOf("\n", start - 1) + 1 : 0;
    const before = text.slice(Math.max(lineStart, start - MAX_EXCERPT_CONTEXT), start);
    const [after = ""] = text.slice(start, start + MAX_EXCERPT_CONTEXT).split("\n");
    const unescaped = `${message} ${hint}`.replace(/\\./g, " ");
    const secrets = [...this.#secrets, ...findSecrets(before + after), ...findSecrets(unescaped)];
    // A message may quote only the start of a long value.
    const mask = (words: string): string =>
      secrets.reduce((masked, secret) => masked.replaceAll(secret, REDACTED).replaceAll(secret.slice(0, 24), REDACTED), words);
    const excerpt = mask(before + after);
    const from = mask(before).length;
    const length = Math.max(1, Math.min(mask(after.slice(0, place.end - start)).length, excerpt.length - from));
    const line = text.slice(0, lineStart).split("\n").length;
    const position = { file: relativePath(cwd, file), line, column: start - lineStart + 1 };
    return { ...position, severity, code, message: mask(message), hint: mask(hint), excerpt: { text: excerpt, from, length } };
  }
}
