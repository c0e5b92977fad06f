import { InvalidFileError } from "../config/diagnostic.js";
import { errorMessage, UserError } from "../util/errors.js";
import { plainText } from "../util/plain-text.js";
import { prettyFinding } from "../views/terminal/diagnostics.js";
import { errorLines } from "../views/terminal/ending.js";
import { EXIT, stderr } from "./console.js";

export const describeBug = (error: unknown): string =>
  `${errorMessage(error)}\nThis is a bug in odd. ODD_DEBUG=1 shows where it happened.`;

/** Prints an error that ends a command, and returns the exit code. */
export function reportError(error: unknown): number {
  const { paint } = stderr;
  const isExpected = error instanceof UserError;
  if (error instanceof InvalidFileError) stderr.lines(error.findings.flatMap((finding) => prettyFinding(finding, paint)));
  else stderr.lines(errorLines(isExpected ? error.message : describeBug(error), paint));
  if (process.env.ODD_DEBUG === "1" && error instanceof Error) stderr.lines([plainText(error.stack ?? "")]);
  return isExpected ? EXIT.nothingRan : EXIT.failed;
}
