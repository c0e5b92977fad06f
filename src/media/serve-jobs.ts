import { parentPort } from "node:worker_threads";
import { errorMessage } from "../util/errors.js";

/** Serves a `Decoder` from its worker. `warnings` fills with what the libraries print, which must not reach odd's output. */
export function serveJobs<Job, Result>(decode: (job: Job, warnings: Set<string>) => Promise<Result>): void {
  const warnings = new Set<string>();
  for (const name of ["log", "info", "warn", "error"] as const) console[name] = (text: unknown) => warnings.add(String(text));
  parentPort?.on("message", async (job: Job) => {
    warnings.clear();
    const reply = decode(job, warnings).then((result) => ({ result }));
    parentPort?.postMessage(await reply.catch((error: unknown) => ({ error: errorMessage(error) })));
  });
}
