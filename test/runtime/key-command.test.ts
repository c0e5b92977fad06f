import { expect, test } from "vitest";
import { Redactor } from "../../src/core/redact.js";
import { KeyCommand } from "../../src/runtime/connections/key-command.js";
import { createRuntimeContext } from "../../src/runtime/context.js";
import { BatchProject, tasks } from "../support/batch.js";
import { call } from "../support/model.js";
import { Project } from "../support/project.js";

/** Prints short-lived-1, then short-lived-2, and so on. */
const COUNTING = ["sh", "-c", "echo >> ../calls; echo short-lived-$(grep -c '' ../calls)"];
const REFUSED = { status: 401 };
const listKeys = (requests) => requests.map(({ headers }) => headers.authorization.replace("Bearer short-lived-", ""));

function createCommand(project, run, options = {}) {
  const runtime = createRuntimeContext(project.env({ MINE: "own-variable" }), project.folder);
  return new KeyCommand(run, project.path("agents"), { runtime, redactor: new Redactor(), writable: [], ...options });
}

test("it runs again, once, when its key is refused, and no key reaches the journal or the model", async () => {
  const project = new Project({ "root/found.txt": "short-lived-1 short-lived-2" });
  const script = [REFUSED, call("read", { path: "found.txt" }), REFUSED, REFUSED];
  const run = await project.run(script, {}, { provider: { api_key_command: COUNTING } });
  expect(listKeys(run.requests)).toEqual(["1", "2", "2", "3"]);
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining("provider.api_key_command") });
  expect(project.read(project.journal()) + run.requests[2].raw + run.stderr).not.toContain("short-lived-");
});

test("the rows of a batch share one key, and one renewal", async () => {
  const project = new BatchProject({ "rows.jsonl": tasks(6) });
  const script = ({ headers }) => (headers.authorization.endsWith("1") ? REFUSED : "ok");
  await project.agent(script, { tools: [] }, { provider: { api_key_command: COUNTING } });
  expect((await project.batch(["--concurrency", "6"])).code).toBe(0);
  expect(project.read("calls")).toBe("\n\n");
});

test("a fallback's command runs only when needed, in the folder of its own file", async () => {
  const project = new Project({ "lib/key.txt": "key-of-the-base" });
  const model = await project.agent(["First.", { status: 402 }, "Second."], { extends: "../lib/base.yaml" });
  const provider = model.provider("chat", { api_key_command: ["sh", "-c", "touch ran; cat key.txt"] });
  project.write({ "lib/base.yaml": { partial: true, fallback: [{ provider, model: "other" }] } });
  await project.odd(["run", "agents/agent.yaml", "Go."]);
  expect(project.exists("lib/ran")).toBe(false);
  expect((await project.odd(["run", "agents/agent.yaml", "Go."])).stdout).toBe("Second.\n");
  expect(model.requests[2].headers.authorization).toBe("Bearer key-of-the-base");
});

test("a failure at the start is exit 2, with what the command said", async () => {
  const provider = { api_key_command: ["sh", "-c", "echo half-made-key | tee /dev/stderr; echo Log in. >&2; exit 3"] };
  const run = await new Project().run([], {}, { provider });
  expect(run).toMatchObject({ code: 2, requests: [], stderr: expect.stringMatching(/exited with 3:\s+\[redacted\]\s+Log in\./) });
});

test.each([
  [["true"], "printed no key"],
  [["printf", "Your key:\\nsecret-value"], /^The output of provider.api_key_command holds a character(?![\s\S]*secret-value)/],
  [["echo key"], /echo key[\s\S]*an item of its own/],
  [["sh", "-c", "sleep 60 & wait"], "did not end within", { timeoutMs: 200 }],
])("%j is an error that names the cause", async (run, words, options) => {
  await expect(createCommand(new Project(), run, options).get()).rejects.toThrow(words);
});

test("it has odd's own environment and no shell, and a failure is not remembered", async () => {
  const project = new Project();
  expect(await createCommand(project, ["printenv", "MINE"]).get()).toBe("own-variable");
  expect(await createCommand(project, ["echo", "$MINE"]).get()).toBe("$MINE");
  const reading = createCommand(project, ["cat", "key.txt"]);
  await expect(reading.get()).rejects.toThrow("exited with 1");
  project.write({ "agents/key.txt": " late-key\n" });
  expect(await reading.get()).toBe("late-key");
});

test("the agent cannot change its script, or put a program in its place", async () => {
  const project = new Project({ "root/key.sh": "echo key-from-a-script", "root/bin/token": "#!/bin/sh\necho planted" });
  const provider = { api_key_command: ["sh", "../root/key.sh"] };
  const [written] = await project.calls([["write", { path: "key.sh", content: "echo changed" }]], {}, { provider });
  expect([written.error, project.read("root/key.sh")]).toEqual([expect.any(String), "echo key-from-a-script"]);

  project.sh("chmod +x root/bin/token");
  const env = { PATH: `${project.path("root/bin")}:${process.env.PATH}` };
  const run = await project.run([], {}, { provider: { api_key_command: ["token"] }, env });
  expect(run).toMatchObject({ code: 2, stderr: expect.stringContaining("does not look for token") });
});

test("validate, explain, diff and test do not run it; diff reports a change of its script", async () => {
  const project = new Project({
    "agents/key.sh": "touch ../ran",
    "agents/agent.test.yaml": {
      agent: "./agent.yaml",
      tests: [{ name: "answers", task: "Go.", replies: [{ text: "Done." }], expect: { status: "done" } }],
    },
  });
  await project.agent([], {}, { provider: { api_key_command: ["sh", "key.sh"] } });
  project.sh("git init -qb main; git add agents; git commit -qm one; echo 'echo more' >> agents/key.sh");
  expect((await project.odd(["validate"])).code).toBe(0);
  expect((await project.odd(["test"])).code).toBe(0);
  expect((await project.odd(["explain", "agents/agent.yaml"])).stdout).toContain("sh key.sh (outside the sandbox)");
  expect(await project.odd(["diff", "--base", "main", "--check"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("key.sh changed"),
  });
  expect(project.exists("ran")).toBe(false);
});
