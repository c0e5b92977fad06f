import type { Environment } from "../../util/environment.js";
import { errorMessage } from "../../util/errors.js";
import type { Tracing, TracingOptions } from "./exporter.js";

export function isTracingOn(env: Environment): boolean {
  const read = (name: string): string => env[name]?.trim().toLowerCase() ?? "";
  const isDisabled = read("OTEL_SDK_DISABLED") === "true" || read("OTEL_TRACES_EXPORTER") === "none";
  return ["1", "true"].includes(read("ODD_TRACES")) && !isDisabled;
}

/** Creates the tracing that all runs of a process share. OpenTelemetry is loaded by the first run. */
export function createTracing(env: Environment, options: TracingOptions): Tracing {
  let opening: Promise<Tracing | undefined> | undefined;
  return {
    async startTrace() {
      opening ??= import("./exporter.js")
        .then(({ openExporter }) => openExporter(env, options))
        .catch((error) => void options.warn(`No traces are exported: ${errorMessage(error).replace("\n", " ")}`));
      return (await opening)?.startTrace();
    },
    flush: async () => (await opening)?.flush(),
  };
}
