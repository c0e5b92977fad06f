import fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadAgent, openSession, run } from "../../src/index.js";
import { TestHarness } from "../support/in-process.js";
import { flatPng, pdf } from "../support/media.js";
import { APIS, call } from "../support/model.js";
import { Project } from "../support/project.js";

const FILES = { "shot.png": flatPng(4, 3), "bill.pdf": pdf(["Due: 7"]), "notes.md": "paid in part" };
const base64 = (name) => FILES[name].toString("base64");
const READS_SCAN = { tools: [], inputs: { scan: { type: "file" } }, task: "Read ${{ inputs.scan }}." };
const PDF_PARTS = {
  chat: `{"type":"file","file":{"filename":"bill.pdf","file_data":"data:application/pdf;base64,${base64("bill.pdf")}"}}`,
  responses: `{"type":"input_file","filename":"bill.pdf","file_data":"data:application/pdf;base64,${base64("bill.pdf")}"}`,
  messages: `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"${base64("bill.pdf")}"}}`,
};

test.each(APIS)("%s: files go with the message, and a resume needs none of them", async (api) => {
  const project = new Project(FILES);
  const args = ["Sum up.", "--attach", "shot.png", "--attach", "bill.pdf"];
  const { requests, stderr } = await project.run(["One.", "Two."], { tools: [] }, { api, args });
  expect(stderr).toContain("bill.pdf (PDF, 1 page, 1 kB)");
  project.sh("rm shot.png bill.pdf");
  expect((await project.odd(["resume", "last", "--attach", "notes.md"])).stdout).toBe("Two.\n");
  for (const part of [base64("shot.png"), PDF_PARTS[api], "paid in part"]) expect(requests[1].raw).toContain(part);
});

test("a bad file or binary standard input is exit 2 before any request, and an image there is attached", async () => {
  const project = new Project({ vars: "A=1" });
  const { requests } = await project.agent(["A dot."], { tools: [] });
  const odd = (args, stdin) => project.odd(["run", "agents/agent.yaml", "What?", ...args], { stdin });
  expect(await odd(["--attach", "no.png"])).toMatchObject({ code: 2, stderr: expect.stringContaining("no.png") });
  expect(await odd(["--attach", "vars", "--env-file", "vars"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("hidden"),
  });
  expect(await odd(["-"], Buffer.from("a\0b"))).toMatchObject({ code: 2, stderr: expect.stringContaining("binary") });
  expect([(await odd(["-"], FILES["shot.png"])).code, requests.length]).toEqual([0, 1]);
  expect(requests[0].raw).toContain(base64("shot.png"));
});

test("the terminal and the report name the files as text, and a secret in a text file is redacted", async () => {
  const project = new Project({ "<b>.png": FILES["shot.png"], "log.txt": `key: ${new Project().env().OPENAI_API_KEY}` });
  const args = ["Look.", "--attach", "<b>.png", "--attach", "log.txt"];
  const { requests } = await project.run(["Ok."], { tools: [] }, { args, provider: { api_key_env: "OPENAI_API_KEY" } });
  expect(requests[0].raw).toContain("key: [redacted]");
  expect((await project.odd(["show", "last"])).stdout).toContain("<b>.png (image, 4×3, 1 kB)");
  await project.odd(["show", "last", "--html", "report.html"]);
  expect(project.read("report.html")).toMatch(/Attached: &(lt|#60);b/);
});

test("a file input is sent once, to a sub-agent that declares it too, and again when a resume changes it", async () => {
  const script = [call("delegate", { agent: "self", task: "Help." }), "Helped.", "Done.", "Again.", "Other."];
  const harness = new TestHarness(script, { ...READS_SCAN, agents: ["self"] }, { "in/a.txt": "first", "b.txt": "second" });
  await harness.runTask({ task: undefined, inputs: { scan: "in/a.txt" } });
  harness.sh("rm -r in");
  await harness.resume({ message: "More." });
  await harness.resume({ message: "And this?", inputs: { scan: "b.txt" } });
  expect(harness.ofType("user.message").map(({ text, attachments }) => [text, attachments?.[0].text])).toEqual([
    ["Read a.txt.", "first"],
    ["Help.", "first"],
    ["More.", undefined],
    ["And this?", "second"],
  ]);
});

test("serve refuses an agent with a file input, diff calls it wider, and explain shows it", async () => {
  const project = new Project({ "old.yaml": { provider: "echo", model: "m", ...READS_SCAN, inputs: { scan: {} } } });
  project.write({ "new.yaml": { provider: "echo", model: "m", name: "old", ...READS_SCAN } });
  expect(await project.odd(["serve", "new.yaml"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"scan" is a file'),
  });
  expect((await project.odd(["diff", "old.yaml", "new.yaml", "--check"])).code).toBe(1);
  expect((await project.odd(["explain", "new.yaml"])).stdout).toContain("scan: file (attached to the task)");
});

test("a compaction keeps the attachments that fit, names the others, and replays the same", async () => {
  const files = { "small.txt": "the small file", "large.txt": "large ".repeat(2000), "root/a": "line of text\n".repeat(400) };
  const agent = { model: { id: "scripted", context_window: 8000 }, compaction: { strategy: "window" } };
  const project = new Project(files);
  const script = (_request, index) => (index < 4 ? call("read", { path: "a", offset: index + 1 }) : "Done.");
  const { requests, stderr } = await project.run(script, agent, {
    args: ["Go.", "--attach", "small.txt", "--attach", "large.txt"],
  });
  await project.odd(["resume", "last", "Again."]);
  expect(requests, stderr).toHaveLength(6);
  for (const { raw } of requests.slice(-2)) {
    expect(raw).toContain("the small file");
    expect(raw).toContain("removed too: large.txt");
    expect(raw).not.toContain("large large");
  }
});

test("the library takes paths and bytes, and a bad file leaves the session usable", async () => {
  const project = new Project({ ...FILES, "a.yaml": { provider: "echo", model: "m", sandbox: { isolation: "none" } } });
  vi.stubEnv("ODD_HOME", project.path("state"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const agent = await loadAgent(project.path("a.yaml"));
  const notes = project.path("notes.md");
  expect((await run(agent, { task: "Go.", attachments: [notes] })).text).toContain("paid in part");
  expect((await run(agent, { task: "Go.", attachments: notes })).error.message).toContain("must be an array");

  const session = await openSession(agent);
  expect((await session.send("Go.", { attachments: ["no.png"] })).error).toMatchObject({ kind: "config" });
  const sending = session.send("Go.", { attachments: [{ name: "a.png", bytes: FILES["shot.png"] }] });
  await expect(session.send("Also.")).rejects.toThrow("still working");
  expect((await sending).text).toBe("m: Attached: a.png\nGo.");
  await session.close();
});

test("a stored journal with attachments resumes", async () => {
  const project = new Project();
  const { requests } = await project.agent(["Again."], { tools: [] });
  const stored = fs.readFileSync(new URL("../fixtures/stored/attachments-v2/run.jsonl", import.meta.url), "utf8");
  project.write({ [`state/runs/${JSON.parse(stored.split("\n")[0]).id}.jsonl`]: stored.replaceAll("/project", project.folder) });
  expect((await project.odd(["resume", "last", "Again."])).code).toBe(0);
  for (const part of ["data:image/png;base64,iVBOR", "data:application/pdf;base64,JVBER", "paid in part"])
    expect(requests[0].raw).toContain(part);
});
