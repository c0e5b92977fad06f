import fs from "node:fs";
import path from "node:path";
import { isatty } from "node:tty";
import { PROVIDER_NAMES } from "../catalog/vendors.js";
import { currentFolder, resolvePath } from "../config/files.js";
import type { Isolation, RunSettings } from "../core/events.js";
import { createRuntimeContext, type RuntimeContext } from "../runtime/context.js";
import { decodeText } from "../util/decode.js";
import { errorReason, orUndefined, UserError } from "../util/errors.js";
import { mapValues } from "../util/json.js";
import { MAX_INPUT_BYTES, readFileWithin, TooLargeError } from "../util/size-limits.js";
import { suggest } from "../util/words.js";
import type { Arguments } from "./command-line.js";
import { warnOnce } from "./console.js";
import { createLoadContext, tracing } from "./context.js";

const MODES = ["required", "auto", "none"] as const;
const DEFAULT_CONCURRENCY = 4;
export const LARGE_INPUT_FIX = "Put it in a file in the agent's root, and name that file in the task.";

export function readIsolation(args: Arguments): Isolation | undefined {
  const fromEnvironment = process.env.ODD_ISOLATION || undefined;
  const mode = args.choice("isolation", MODES) ?? MODES.find((each) => each === fromEnvironment?.toLowerCase());
  if (fromEnvironment && !mode)
    throw new UserError(`ODD_ISOLATION cannot be "${fromEnvironment}".`, "Use required, auto or none.");
  return mode;
}

function readInputValue(value: string, name: string): string {
  if (!value.startsWith("@") || value.startsWith("@@")) return value.replace(/^@/, "");
  try {
    // No shell expands a ~ that follows the @.
    const { cwd, home } = createLoadContext();
    return decodeText(readFileWithin(resolvePath(value.slice(1), cwd, home), MAX_INPUT_BYTES));
  } catch (error) {
    throw new UserError(
      `Cannot read ${value.slice(1)} for the input "${name}": ${errorReason(error)}.`,
      error instanceof TooLargeError ? LARGE_INPUT_FIX : "For a value that starts with @, write @@.",
    );
  }
}

/** Reads the flags that all commands which run agents share. */
export function readRunSettings(args: Arguments): RunSettings {
  const provider = args.text("provider")?.toLowerCase();
  if (provider && !PROVIDER_NAMES.includes(provider)) {
    throw new UserError(`Unknown provider "${provider}": ${suggest(provider, PROVIDER_NAMES)}`);
  }
  return {
    inputs: mapValues(args.pairs("input", "base=main") ?? {}, readInputValue),
    root: args.text("root"),
    provider,
    model: args.text("model"),
    isolation: readIsolation(args),
    envFile: args.text("env-file"),
    patch: args.text("patch"),
    unattended: args.choice("unattended", ["refuse", "wait"]),
    tags: args.pairs("tag", "team=billing"),
  };
}

export function createRuntime(args: Arguments): RuntimeContext {
  const machine = createRuntimeContext(process.env, currentFolder(), args.all("policy"));
  return { ...machine, tracing, warn: warnOnce, yes: args.has("yes"), sending: args.has("no-send") ? "held" : undefined };
}

type UnattendedFlags = { settings: RunSettings; runtime: RuntimeContext; concurrency: number };

/** Reads the flags for runs that have no person at a terminal. */
export function readUnattendedFlags(args: Arguments, defaultConcurrency = DEFAULT_CONCURRENCY): UnattendedFlags {
  const runtime = createRuntime(args);
  const { root, envFile, ...settings } = readRunSettings(args);
  return {
    settings: { ...settings, root: root && path.resolve(root), envFile: envFile && path.resolve(envFile) },
    runtime: { ...runtime, envFile },
    concurrency: args.count("concurrency") ?? defaultConcurrency,
  };
}

/** This looks at the descriptor, since `process.stdin` would open a pipe that must stay unread. */
export function stdinKind(): "terminal" | "data" | "nothing" {
  const stats = orUndefined(() => fs.fstatSync(0));
  if (stats?.isFIFO() || stats?.isFile() || stats?.isSocket()) return "data";
  return isatty(0) ? "terminal" : "nothing";
}
