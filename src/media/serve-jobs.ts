import { parentPort } from "node:worker_threads";
import { errorMessage } from "../util/errors.js";
import type { DecoderReply } from "./decoder.js";

/** The worker's side of a `Decoder`. */
export function serveJobs<Job, Result>(decode: (job: Job) => Promise<Result>): void {
  // The libraries print warnings about damaged files, which would mix with odd's output.
  for (const name of ["log", "info", "warn", "error"] as const) console[name] = () => {};
  parentPort?.on("message", async (job: Job) => {
    const reply: DecoderReply<Result> = await decode(job).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: errorMessage(error) }),
    );
    parentPort?.postMessage(reply);
  });
}
