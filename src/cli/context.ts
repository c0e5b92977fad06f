import os from "node:os";
import type { PolicyContext } from "../config/agent-policy.js";
import { currentFolder, diskFiles } from "../config/files.js";
import { withPolicy } from "../policy/select.js";
import { isTracked } from "../sandbox/git/repository.js";
import { createTracing, isTracingOn } from "../views/traces/tracing.js";
import type { Arguments } from "./command-line.js";
import { warn } from "./console.js";

/** All runs of the process share this. `main` flushes it before the exit. */
export const tracing = isTracingOn(process.env) ? createTracing(process.env, { warn, flushesEachRun: false }) : undefined;

/** Creates the context for commands that only read definitions, and so need not load the runtime. */
export function createLoadContext(args?: Arguments): PolicyContext {
  const where = { cwd: currentFolder(), home: process.env.HOME || os.homedir(), files: diskFiles, isTracked };
  return withPolicy(where, process.env, args?.all("policy") ?? []);
}
