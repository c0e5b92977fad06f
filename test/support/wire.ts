// One connection to a scripted server, in this process.

import { resolveEndpoint } from "../../src/models/locate.js";
import { Connection } from "../../src/models/transport/connection.js";
import { startModel } from "./model.js";
import { KEY } from "./project.js";

export const user = (content) => ({ role: "user", content });
export const result = (callId, more = {}) => ({ role: "toolResult", callId, content: "{}", ...more });

export function createConnection(
  url,
  api,
  { provider = api === "messages" ? "anthropic" : "openai", env = {}, ...settings } = {},
) {
  const location = resolveEndpoint({ provider, api, baseUrl: `${url}/v1`, apiKey: KEY }, { get: () => undefined }, env);
  const connection = new Connection({ ...location, id: "scripted", idleTimeoutMs: 30_000, ...settings });
  return (context = {}, options = {}) => connection.complete({ messages: [user("Hi.")], ...context }, options);
}

/** `ask(context, options)` makes one attempt. */
export async function wire(api, script, settings = {}) {
  const { url, requests } = await startModel(script);
  return { url, requests, ask: createConnection(url, api, settings) };
}
