import { VERSION } from "../generated/version.js";
import { errorMessage } from "../util/errors.js";
import { dispatch, UsageError } from "./command-line.js";
import { COMMANDS } from "./commands/index.js";
import { EXIT, reportError, stderr, stdout } from "./console.js";
import { tracing } from "./context.js";

const ABOUT = "odd runs an AI agent that is declared in a YAML file.";

async function exitWith(code: number): Promise<never> {
  await tracing?.flush();
  const writeError = (await Promise.all([stdout.flush(), stderr.flush()])).find(Boolean);
  if (writeError) stderr.lines([`error: Cannot write the output: ${errorMessage(writeError)}`]);
  // Exit explicitly, since a tool written in code, or a library, may have left a handle open.
  process.exit(writeError ? code || EXIT.failed : code);
}

async function main(argv: string[]): Promise<number> {
  if (!["--version", "-v", "version"].includes(argv[0] ?? "")) return dispatch(argv, COMMANDS, ABOUT);
  stdout.lines([VERSION]);
  return EXIT.done;
}

async function fail(error: unknown): Promise<number> {
  if (error instanceof UsageError && ["run", "resume", "approve", "deny", "answer"].includes(error.command))
    (await import("./run-output.js")).printUsageError(error);
  return reportError(error);
}

process.on("uncaughtException", (error) => void exitWith(reportError(error)));
void main(process.argv.slice(2)).catch(fail).then(exitWith);
