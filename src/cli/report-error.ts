import { InvalidFileError } from "../config/diagnostic.js";
import { errorMessage, UserError } from "../util/errors.js";
import { plainText } from "../util/plain-text.js";
import { formatFinding } from "../views/terminal/diagnostics.js";
import { formatErrorLines } from "../views/terminal/outcome.js";
import { EXIT, stderr } from "./console.js";

export const describeBug = (error: unknown): string =>
  `${errorMessage(error)}\nThis is a bug in odd. ODD_DEBUG=1 shows where it happened.`;

/** Prints an error that ends a command, and returns the exit code. */
export function reportError(error: unknown): number {
  const { paint } = stderr;
  const isExpected = error instanceof UserError;
  if (error instanceof InvalidFileError) stderr.lines(error.findings.flatMap((finding) => formatFinding(finding, paint)));
  else stderr.lines(formatErrorLines(isExpected ? error.message : describeBug(error), paint));
  if (process.env.ODD_DEBUG === "1" && error instanceof Error) stderr.lines([plainText(error.stack ?? "")]);
  return isExpected ? EXIT.nothingRan : EXIT.failed;
}
