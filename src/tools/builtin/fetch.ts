import type { IncomingMessage } from "node:http";
import { Decoder } from "../../media/decoder.js";
import { isBinary } from "../../media/detect.js";
import { prepareImage } from "../../media/image.js";
import { HostRefused, resolveNetworkRoute } from "../../net/egress.js";
import { describeNetworkError, send } from "../../net/http.js";
import { decodeBody } from "../../util/decode.js";
import { formatDuration } from "../../util/duration.js";
import { errorCode } from "../../util/errors.js";
import { MAX_PAGE_BYTES, readStream, TooLargeError } from "../../util/size-limits.js";
import { keepEnds, takeTail } from "../../util/truncate.js";
import { defineBuiltin, parameters, TEXT, type Toolbox } from "./define.js";

const MAX_REDIRECTS = 10;
const HEADERS = { "user-agent": "odd-agent", accept: "text/markdown, text/html;q=0.9, */*;q=0.8", "accept-encoding": "identity" };

const htmlDecoder = new Decoder<string, string>("dist/html-worker.cjs", 1024);

/** Follows redirects by hand, so that each one is checked against the allowed hosts and the rules. */
async function get(address: string, { sandbox, env, mayRedirect }: Toolbox, signal: AbortSignal): Promise<IncomingMessage> {
  let url = new URL(address);
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    if (url.protocol !== "http:" && url.protocol !== "https:")
      throw new Error(`only http and https are fetched, not ${url.protocol}`);
    const response = await send({ url, headers: HEADERS, signal, ...resolveNetworkRoute(url, sandbox.network, env) });
    const { location } = response.headers;
    if (!location || ![301, 302, 303, 307, 308].includes(response.statusCode ?? 0)) return response;
    response.destroy();
    url = new URL(location, url);
    if (!mayRedirect(address, url.href)) throw new Error(`it redirects to ${url.href}, which a rule denies or asks about`);
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

async function readResponseBody(response: IncomingMessage): Promise<Buffer> {
  const body = await readStream(response, MAX_PAGE_BYTES);
  if (response.headers["content-encoding"] !== "gzip") return body;
  try {
    return (await import("node:zlib")).gunzipSync(body, { maxOutputLength: MAX_PAGE_BYTES });
  } catch (error) {
    throw errorCode(error) === "ERR_BUFFER_TOO_LARGE" ? new TooLargeError("it", MAX_PAGE_BYTES) : error;
  }
}

async function decodePage(body: Buffer, type: string, signal: AbortSignal): Promise<string> {
  const isHtml = /html/i.test(type);
  const charset = /charset=["']?([\w-]+)/i.exec(`${type} ${isHtml ? body.toString("latin1", 0, 1024) : ""}`)?.[1];
  const text = await decodeBody(body, charset);
  return isHtml ? htmlDecoder.decode(text, signal) : text;
}

export const fetchTool = defineBuiltin<{ url: string; offset?: number }>({
  name: "fetch",
  description: "Get a URL. HTML comes as text.",
  parameters: parameters(["url"], { url: TEXT, offset: { type: "integer", minimum: 0, description: "Bytes to skip." } }),
  traits: { access: "network", targets: ["url"] },
  display: { subject: ({ url }) => url, summary: ({ status }) => `status ${status}` },
  async execute({ url, offset = 0 }, context) {
    if (!URL.canParse(url)) throw new Error(`${url} is not a URL. Give a whole one, such as https://example.com/page.`);
    const timeout = AbortSignal.timeout(context.timeoutMs);
    const signal = AbortSignal.any([context.signal, timeout]);
    try {
      const response = await get(url, context, signal);
      const { statusCode: status, headers } = response;
      const body = await readResponseBody(response);
      const { image } = (await prepareImage(body, { signal })) ?? {};
      if (image) context.attach({ images: [image] });
      if (image) return { status, content: `An image (${image.mimeType}).` };
      if (isBinary(body)) throw new Error(`it is binary (${headers["content-type"]}), not text`);

      const whole = context.redactor.text(await decodePage(body, headers["content-type"] ?? "", signal));
      const rest = takeTail(whole, Math.max(0, Buffer.byteLength(whole) - offset));
      const content = keepEnds(rest, context.maxResultBytes);
      if (content === rest) return { status, content };
      const hint = `For the part that was cut, fetch with offset ${offset + (context.maxResultBytes >> 1)}.`;
      return { status, content, truncated: true, hint };
    } catch (error) {
      if (error instanceof HostRefused) throw error;
      const tooSlow = `it took more than ${formatDuration(context.timeoutMs)} (sandbox.timeout)`;
      throw new Error(`Cannot fetch ${url}: ${timeout.aborted ? tooSlow : describeNetworkError(error)}.`);
    }
  },
});
