import { unlessAborted } from "../../util/async.js";
import { errorCode } from "../../util/errors.js";

const MAX_HEAP_MB = 1024;

/** In a worker thread, so that no page can block timers and signals, or take the memory of the run. */
export async function htmlToText(html: string, signal: AbortSignal): Promise<string> {
  const { startOwnWorker } = await import("../../util/own-worker.js");
  const resourceLimits = { maxOldGenerationSizeMb: MAX_HEAP_MB };
  const worker = startOwnWorker("dist/html-worker.cjs", { workerData: html, resourceLimits });
  try {
    return await unlessAborted(
      new Promise<string>((resolve, reject) => worker.on("message", resolve).on("error", reject)),
      signal,
    );
  } catch (error) {
    if (errorCode(error) !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
    throw new Error(`turning its HTML into text needs more than the limit of ${MAX_HEAP_MB} MB of memory`);
  } finally {
    void worker.terminate();
  }
}
