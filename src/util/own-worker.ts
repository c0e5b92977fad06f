import { Worker, type WorkerOptions } from "node:worker_threads";
import { packageFile, readOwnFile } from "./own-files.js";

/** Starts one of odd's own bundles in a thread, which gets no variables and none of Node's flags. */
export function startOwnWorker(bundle: string, options: Pick<WorkerOptions, "workerData" | "resourceLimits"> = {}): Worker {
  return new Worker(readOwnFile(packageFile(bundle)).toString(), { ...options, eval: true, env: {}, execArgv: [] });
}
