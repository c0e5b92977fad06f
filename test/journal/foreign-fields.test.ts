import { expect, onTestFinished, test, vi } from "vitest";
import { loadAgent, resumeSession, run } from "../../src/index.js";
import { TestHarness } from "../support/in-process.js";

const answer = (...content) => ({ role: "assistant", content, stopReason: "stop" });
const TEXT = { type: "text", text: "Done." };
const CALL = { type: "toolCall", id: "a", name: "list", arguments: {} };

test.each([
  ["a reply with fields of its own", { ...answer(TEXT), id: 7, model: { id: "m" }, cost: "0.01", status: 200 }],
  ["a reply without a role", { ...answer(TEXT), role: undefined }],
  ["blocks with fields of their own", answer({ ...TEXT, id: null }, { ...CALL, text: null })],
  ["a call whose id is a number", answer({ ...CALL, id: 1 })],
  ["an image", answer(TEXT, { type: "image", mimeType: "image/png", data: "AAAA" })],
  ["an error with a status", { ...answer(), stopReason: "error", error: { kind: "provider", message: "No.", status: 400 } }],
])("a run resumes after a provider in code gave %s", async (_, first) => {
  const harness = new TestHarness([], { tools: ["list"] });
  vi.stubEnv("ODD_HOME", harness.path("state"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const replies = [first];
  const provider = { complete: async () => replies.shift() ?? answer(TEXT) };
  const { id } = await run(await loadAgent(harness.path("agents/agent.yaml")), { task: "Go.", provider });
  const session = await resumeSession(id, { provider });
  onTestFinished(() => session.close());
  expect(await session.send("Again.")).toMatchObject({ status: "done", text: "Done." });
});
