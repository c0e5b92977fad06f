// What `odd serve` and `odd ui` share.
import path from "node:path";
import { loadAgent } from "../config/load.js";
import { JobQueue } from "../jobs/job-queue.js";
import { JobRunner } from "../jobs/job-runner.js";
import type { ServiceOptions } from "../servers/api/run-service.js";
import { resolveExisting } from "../util/files.js";
import type { Arguments } from "./command-line.js";
import { warnOnce as warn } from "./console.js";
import { readUnattendedFlags } from "./run-flags.js";

export interface Serving extends ServiceOptions {
  runners: JobRunner[];
  /** Whether a path is the file of one of the agents. */
  isServed(file: string): boolean;
}

/** Reads the agents that the command names. It rejects if a key, a variable or a root is missing, before anything is served. */
export async function openServing(args: Arguments, defaultConcurrency?: number): Promise<Serving> {
  const { settings, runtime, concurrency } = readUnattendedFlags(args, defaultConcurrency);
  const queue = new JobQueue(concurrency);
  const files = new Map(args.words.map((word) => [resolveExisting(path.resolve(word)), word]));
  const runners: JobRunner[] = [];
  for (const file of files.values())
    runners.push(await JobRunner.open({ agent: await loadAgent(file, runtime), settings, runtime, warn, inPlace: true }));
  return { runners, settings, runtime, queue, warn, isServed: (file) => files.has(resolveExisting(file)) };
}
