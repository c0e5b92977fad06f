import { parentPort } from "node:worker_threads";
import { errorMessage } from "../util/errors.js";
import type { DecoderReply } from "./decoder.js";

/** The worker's side of a `Decoder`. `warnings` fills with what the libraries print, which must not reach odd's output. */
export function serveJobs<Job, Result>(decode: (job: Job, warnings: Set<string>) => Promise<Result>): void {
  const warnings = new Set<string>();
  for (const name of ["log", "info", "warn", "error"] as const) console[name] = (text: unknown) => warnings.add(String(text));
  parentPort?.on("message", async (job: Job) => {
    warnings.clear();
    const reply: DecoderReply<Result> = await decode(job, warnings).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: errorMessage(error) }),
    );
    parentPort?.postMessage(reply);
  });
}
