// The process's two outputs, and the messages that every command prints on them.
import fs from "node:fs";
import { type Finding, InvalidFileError } from "../config/diagnostic.js";
import { errorMessage, orUndefined, UserError } from "../util/errors.js";
import { oneLine, plainText, visibleText } from "../util/plain-text.js";
import { escapeWorkflowCommands, escapeWorkflowCommandsInJson } from "../views/ci/workflow-commands.js";
import { formatFinding } from "../views/terminal/diagnostics.js";
import { formatErrorLines } from "../views/terminal/outcome.js";
import { createPaint, type Paint } from "../views/terminal/paint.js";
import { plainSurface, type Surface } from "../views/terminal/surface.js";

export const EXIT = { done: 0, failed: 1, nothingRan: 2, limit: 3, waiting: 4 };
const MAX_WARNINGS = 50;

export const formatJson = (value: unknown, indent?: number): string =>
  escapeWorkflowCommandsInJson(visibleText(JSON.stringify(value, null, indent)));

export class Output {
  /** This aborts, with the error as its reason, when a write fails. */
  readonly closed = new AbortController();
  /** Views print here. It has a live area only after `openSurface`. */
  surface = plainSurface((text) => this.write(text));
  #stream?: NodeJS.WriteStream;

  constructor(private readonly name: "stdout" | "stderr") {}

  /** Node takes time to open a stream, so it is opened on first use. */
  get stream(): NodeJS.WriteStream {
    this.#stream ??= process[this.name].on("error", (error) => this.closed.abort(error));
    return this.#stream;
  }

  get isTerminal(): boolean {
    return this.stream.isTTY === true;
  }

  get paint(): Paint {
    return createPaint(this.isTerminal, process.env);
  }

  /** Gives `surface` a live area, if this is a terminal that can redraw. */
  async openSurface(): Promise<Surface> {
    if (this.isTerminal && process.env.TERM !== "dumb")
      this.surface = new (await import("../views/terminal/screen.js")).Screen(this.stream, this.paint);
    return this.surface;
  }

  verbatim(text: string): void {
    if (!this.closed.signal.aborted) this.stream.write(text);
  }

  /** Any output may end up in the log of a CI job, and most of it holds text from a command, a model or a file. */
  write(text: string): void {
    this.verbatim(escapeWorkflowCommands(text));
  }

  lines(lines: string[]): void {
    this.write(lines.map((line) => `${line}\n`).join(""));
  }

  json(value: unknown, indent?: number): void {
    this.verbatim(`${formatJson(value, indent)}\n`);
  }

  findings(findings: readonly Finding[]): void {
    this.lines(findings.flatMap((finding) => formatFinding(finding, this.paint)));
  }

  /** Waits until all is written. Returns the error if some was not. A reader may close the pipe, as `head` does. */
  async flush(): Promise<Error | undefined> {
    const { signal } = this.closed;
    if (this.#stream && !signal.aborted) await new Promise((resolve) => this.stream.write("", resolve));
    return signal.reason?.code === "EPIPE" ? undefined : signal.reason;
  }
}

export const stdout = new Output("stdout");
export const stderr = new Output("stderr");

/** Prints what a program may read, such as an answer. It stays as it is, unless GitHub Actions may be the reader. */
export function printData(text: string): void {
  const mayBeLogged = process.env.GITHUB_ACTIONS === "true" && !orUndefined(() => fs.fstatSync(1).isFile());
  stdout.verbatim(mayBeLogged ? escapeWorkflowCommands(text) : text);
}

export const note = (text: string): void => stderr.lines([stderr.paint.dim(`note: ${oneLine(text)}`)]);
export const warn = (text: string): void => stderr.surface.print([`${stderr.paint.yellow("warning:")} ${oneLine(text)}`]);

const warned = new Set<string>();

/** Prints a warning once, however many runs cause it. */
export function warnOnce(text: string): void {
  if (warned.has(text) || warned.size > MAX_WARNINGS) return;
  warn(warned.add(text).size > MAX_WARNINGS ? "Further warnings are not shown." : text);
}

export const describeBug = (error: unknown): string =>
  `${errorMessage(error)}\nThis is a bug in odd. ODD_DEBUG=1 shows where it happened.`;

/** Prints an error that ends a command, and returns the exit code. */
export function reportError(error: unknown): number {
  const isExpected = error instanceof UserError;
  if (error instanceof InvalidFileError) stderr.findings(error.findings);
  else stderr.lines(formatErrorLines(isExpected ? error.message : describeBug(error), stderr.paint));
  if (process.env.ODD_DEBUG === "1" && error instanceof Error) stderr.lines([plainText(error.stack ?? "")]);
  return isExpected ? EXIT.nothingRan : EXIT.failed;
}
