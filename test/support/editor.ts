// An editor made of the official SDK's client, and the built `odd acp` that it talks to.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { PassThrough, Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { onTestFinished } from "vitest";
import { ODD } from "./project.js";

/** `answer` gives an option's id, or "cancelled", for each permission request. */
export async function startEditor(project, { file = "agents/agent.yaml", args = [], answer = undefined, env = {} } = {}) {
  const child = spawn(process.execPath, [ODD, "acp", file, ...args], { cwd: project.path(), env: project.env(env) });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) child[name].on("data", (bytes) => (output[name] += bytes));
  const exited = once(child, "close").then(([code]) => code);
  const [updates, requests] = [[], []];
  const { agent } = client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", async ({ params }) => {
      requests.push(params);
      const optionId = await answer(params);
      return { outcome: optionId === "cancelled" ? { outcome: optionId } : { outcome: "selected", optionId } };
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout.pipe(new PassThrough()))));
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: { session: { notices: {} } } });

  const place = { cwd: project.path("root"), mcpServers: [] };
  const list = (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  return {
    child,
    agent,
    output,
    exited,
    requests,
    list,
    open: async (more = {}) => (await agent.request("session/new", { ...place, ...more })).sessionId,
    load: (sessionId) => agent.request("session/load", { ...place, sessionId }),
    async prompt(sessionId, ...blocks) {
      const prompt = blocks.map((block) => (typeof block === "string" ? { type: "text", text: block } : block));
      return (await agent.request("session/prompt", { sessionId, prompt })).stopReason;
    },
    text: (kind = "agent_message_chunk") =>
      list(kind)
        .map(({ content }) => content.text)
        .join(""),
    /** Each call with its updates applied. */
    calls: () =>
      list("tool_call").map((call) =>
        Object.assign({}, call, ...list("tool_call_update").filter(({ toolCallId }) => toolCallId === call.toolCallId)),
      ),
    leave() {
      child.stdin.end();
      return exited;
    },
  };
}
