// Sets up OpenTelemetry's SDK. It reads the variables for headers, certificates, compression and sampling by itself.
import { defaultTextMapGetter, ROOT_CONTEXT } from "@opentelemetry/api";
import { ExportResultCode, W3CTraceContextPropagator } from "@opentelemetry/core";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { RunTrace } from "../../core/trace.js";
import { VERSION } from "../../generated/version.js";
import { describeNetworkError } from "../../net/http.js";
import { findProxy, proxyAgent } from "../../net/proxies.js";
import { unlessAborted } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { UserError } from "../../util/errors.js";
import { RunSpans } from "./run-spans.js";

/** This limits one request with its retries, and also a flush. */
const EXPORT_TIMEOUT_MS = 2500;
/** A fast batch ends more spans during one request than the SDK's default queue holds. */
const MAX_QUEUED_SPANS = 10_000;

const EXPORTERS = new Map<string, () => Promise<typeof import("@opentelemetry/exporter-trace-otlp-http")>>([
  ["http/protobuf", () => import("@opentelemetry/exporter-trace-otlp-proto")],
  ["http/json", () => import("@opentelemetry/exporter-trace-otlp-http")],
]);

export interface Tracing {
  /** Returns undefined if the settings are wrong, which costs a warning and not the run. */
  startTrace(): Promise<RunTrace | undefined>;
  /** Sends the spans that have ended. */
  flush(): Promise<void>;
}

export interface TracingOptions {
  warn(message: string): void;
  /** This is set in a process whose exit odd does not control. Otherwise no run waits for the collector. */
  flushesEachRun: boolean;
}

/** The SDK would send to a default address in place of one that is missing or wrong. */
function readEndpoint(env: Environment): URL {
  const full = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim();
  const address = full || env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim() || "";
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new UserError(
      `OTEL_EXPORTER_OTLP_${full ? "TRACES_" : ""}ENDPOINT is ${address ? "not an HTTP address" : "not set"}.`,
      "Export it with your collector's address, such as http://localhost:4318. It is never read from .env.",
    );
  const url = new URL(address);
  if (!full) url.pathname = url.pathname.replace(/\/?$/, "/v1/traces");
  return url;
}

async function createOtlpExporter(url: URL, env: Environment): Promise<SpanExporter> {
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL?.trim() || env.OTEL_EXPORTER_OTLP_PROTOCOL?.trim() || "http/protobuf";
  const load = EXPORTERS.get(protocol);
  if (!load)
    throw new UserError(
      `The protocol "${protocol}" is not supported.`,
      "Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf or http/json, and use the collector's HTTP port.",
    );
  const proxy = findProxy(url, env);
  const httpAgentOptions = proxy && (() => proxyAgent(url, proxy));
  return new (await load()).OTLPTraceExporter({ url: url.href, timeoutMillis: EXPORT_TIMEOUT_MS, httpAgentOptions });
}

/** Sends the spans of all runs in the background, and warns once if that fails. */
export async function openExporter(env: Environment, { warn, flushesEachRun }: TracingOptions): Promise<Tracing> {
  const url = readEndpoint(env);
  const otlp = await createOtlpExporter(url, env);
  let isDown = false;
  let hasWarned = false;
  const reportFailure = (cause: string): void => {
    // The rest of the address may hold a key.
    if (!hasWarned)
      warn(`Cannot export traces to ${url.origin} (${cause}). Check the collector and the OTEL_EXPORTER_OTLP variables.`);
    hasWarned = true;
    isDown = true;
  };
  const watched: SpanExporter = {
    export: (spans, done) =>
      otlp.export(spans, (result) => {
        if (result.code === ExportResultCode.SUCCESS) isDown = false;
        else reportFailure(describeNetworkError(result.error));
        done(result);
      }),
    shutdown: () => otlp.shutdown(),
  };
  const processor = new BatchSpanProcessor(watched, { maxQueueSize: MAX_QUEUED_SPANS });
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": "odd", "service.version": VERSION }))
    .merge(detectResources({ detectors: [envDetector] }));
  const tracer = new BasicTracerProvider({ resource, spanProcessors: [processor] }).getTracer("odd", VERSION);
  const carrier = { traceparent: env.TRACEPARENT, tracestate: env.TRACESTATE };
  const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);

  const flush = async (): Promise<void> => {
    // The processor does not wait for requests that were sent earlier. `watched` reports those that fail.
    const sent = Promise.allSettled([processor.forceFlush(), otlp.forceFlush?.()]);
    await unlessAborted(sent, AbortSignal.timeout(EXPORT_TIMEOUT_MS)).catch(() => reportFailure("no answer in time"));
  };
  // Only one run waits for a collector that is down. The background export notices when it is back.
  const afterRun = async (): Promise<void> => (flushesEachRun && !isDown ? flush() : undefined);
  return { flush, startTrace: async () => new RunSpans(tracer, parent, afterRun) };
}
