import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { startEditor } from "../support/editor.js";
import { call } from "../support/model.js";
import { KEY, Project } from "../support/project.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const until = (check) => vi.waitFor(check, { timeout: 20_000 });
const readLastEvent = (project) => JSON.parse(project.read(project.journal()).trim().split("\n").at(-1));

async function start(script, agent = {}, { files = {}, ...options } = {}) {
  const project = new Project(files);
  const model = await project.agent(script, agent);
  const editor = await startEditor(project, options);
  return { project, model, editor, id: await editor.open() };
}

describe("a session", () => {
  test("streams its work, replays it when loaded, and can undo it", async () => {
    const script = [
      { thinking: "Hmm.", text: "Looking. ", ...call("todo", { items: [{ text: "Fix it", status: "done" }] }) },
      call("edit", { path: "a.txt", old_text: "two", new_text: "2" }),
      call("write", { path: "b.txt", content: "new" }),
      call("shell", { command: "echo '```'; exit 3" }),
      `Done with ${KEY}.`,
      "Again.",
    ];
    const files = { "root/a.txt": "one\ntwo\n" };
    const { project, model, editor, id } = await start(script, { tools: ["shell", "filesystem", "todo"] }, { files });
    expect(await editor.prompt(id, "Fix it.")).toBe("end_turn");
    expect(editor.text()).toMatch(/^Looking\. Done with \S+\.$/);
    expect(editor.output.stdout).not.toContain(KEY);
    expect(editor.text("agent_thought_chunk")).toBe("Hmm.");
    expect(editor.list("plan")[0].entries).toEqual([{ content: "Fix it", priority: "medium", status: "completed" }]);
    const path = project.path("root/a.txt");
    expect(editor.calls()).toMatchObject([
      { kind: "think", status: "completed" },
      { kind: "edit", locations: [{ path }], content: [{ type: "diff", path, oldText: "one\ntwo\n", newText: "one\n2\n" }] },
      { title: "write b.txt", content: [{ oldText: null, newText: "new" }] },
      { kind: "execute", status: "failed", content: [{ content: { text: "````\n```\nexit 3\n````" } }] },
    ]);
    expect(await editor.leave()).toBe(0);
    expect(readLastEvent(project)).toMatchObject({ type: "run.ended", result: { id, status: "done" } });

    const next = await startEditor(project);
    await next.load(id);
    expect([next.text("user_message_chunk"), next.text(), next.calls()]).toEqual(["Fix it.", editor.text(), editor.calls()]);
    await next.prompt(id, "/undo");
    expect([project.read("root/a.txt"), project.exists("root/b.txt")]).toEqual(["one\ntwo\n", false]);
    expect(next.text()).toContain("removed b.txt");
    await next.load(id);
    expect(await next.prompt(id, "More.")).toBe("end_turn");
    expect(model.requests.at(-1).history[0].text).toBe("Fix it.");
  });

  test("takes the answer to an open question right after it is loaded", async () => {
    const script = [call("question", { question: "Which name?" }), "Thanks."];
    const { project, model, editor, id } = await start(script, { tools: ["question"] });
    await editor.prompt(id, "Name it.");
    await editor.leave();
    const next = await startEditor(project);
    await next.load(id);
    expect(next.text()).toBe("Which name?\n\nYour next message is the answer.");
    expect(await next.prompt(id, "odd")).toBe("end_turn");
    expect(model.requests[1].results).toEqual([{ answer: "odd" }]);
  });

  test("shows a missing line end as such, before and after an approval", async () => {
    const script = [call("edit", { path: "a", old_text: "two\n", new_text: "two" }), "Done."];
    const agent = { tools: ["edit"], permissions: { ask: ["edit"] } };
    const { editor, id } = await start(script, agent, { files: { "root/a": "one\ntwo\n" }, answer: () => "allow_once" });
    await editor.prompt(id, "Cut it.");
    for (const { content } of [editor.requests[0].toolCall, editor.calls()[0]])
      expect(content.at(-1)).toMatchObject({ oldText: "one\ntwo\n", newText: "one\ntwo" });
  });

  test("refuses a folder that is not its root, unless the file sets none, and works without the editor's servers", async () => {
    const write = [call("write", { path: "x", content: "x" }), "Done."];
    const { project, model, editor } = await start(write, {}, { files: { "other/keep": "" } });
    const server = { name: "extra", command: "touch", args: [project.path("started")], env: [] };
    const other = { cwd: project.path("other"), mcpServers: [server] };
    await expect(editor.open(other)).rejects.toThrow(/other, but the agent works in .*root\.\nOpen .* take sandbox\.root out/);
    fs.symlinkSync("root", project.path("alias"));
    await editor.open({ cwd: project.path("alias") });
    project.write({ "agents/agent.yaml": project.read("agents/agent.yaml").replace("  root: ../root\n", "") });
    await editor.prompt(await editor.open(other), "Write.");
    expect([project.exists("other/x"), project.exists("started")]).toEqual([true, false]);
    expect(model.requests[0].tools.join()).not.toContain("extra");
    await expect(editor.open({ cwd: "other" })).rejects.toThrow("absolute");
  });

  test("loads only runs of its own file, by their whole id", async () => {
    const { project, editor } = await start([], {}, { files: { "agents/echo.yaml": { provider: "echo", model: "m" } } });
    const { id } = (await project.odd(["run", "agents/echo.yaml", "Hi.", "--format", "json"])).json();
    await expect(editor.load(id)).rejects.toThrow(/belongs to .*echo\.yaml/);
    for (const wrong of ["last", "", "../x"]) await expect(editor.load(wrong)).rejects.toMatchObject({ code: -32002 });
  });

  test("shows a sub-agent inside its call", async () => {
    const project = new Project({ "root/a.txt": "a" });
    const script = [call("delegate", { agent: "helper", task: "Read." }), call("read", { path: "a.txt" }), "It is a.", "Done."];
    const model = await project.agent(script, { agents: ["./helper.yaml"] });
    project.write({ "agents/helper.yaml": { provider: model.provider(), model: "m", description: "Helps.", tools: ["read"] } });
    const editor = await startEditor(project);
    await editor.prompt(await editor.open(), "Go.");
    expect(editor.text()).toBe("Done.");
    expect(editor.calls()).toMatchObject([
      { title: "delegate helper: Read.", status: "completed", content: [{ content: { text: "```\nIt is a.\n```" } }] },
      { title: "helper: read a.txt", kind: "read", status: "completed" },
    ]);
  });
});

describe("permissions", () => {
  test("once, reject, an unknown answer, cancelled and always", async () => {
    const answers = ["allow_once", "reject_once", "maybe", "cancelled", "allow_always"];
    const script = [..."abcde"].map((path) => call("write", { path, content: "x" }));
    const agent = { permissions: { ask: ["write"] } };
    const { project, editor, id } = await start([...script, "Done."], agent, { answer: () => answers.shift() });
    expect(await editor.prompt(id, "Write.")).toBe("cancelled");
    expect(fs.readdirSync(project.path("root"))).toEqual(["a"]);
    expect(await editor.prompt(id, "/continue")).toBe("end_turn");
    expect(fs.readdirSync(project.path("root"))).toEqual(["a", "d", "e"]);
    expect(editor.calls().map(({ status }) => status)).toEqual(["completed", "failed", "failed", "completed", "completed"]);
    expect(editor.requests).toHaveLength(5);
    expect(editor.requests[0].toolCall).toMatchObject({
      toolCallId: editor.calls()[0].toolCallId,
      content: [{ type: "content" }, { type: "diff", newText: "x" }],
    });
  });

  test("always for a command's prefix, and no reminder of open todo items", async () => {
    const answers = ["allow_prefix", "reject_once"];
    const script = ["touch a", "touch a b", "touch c"].map((command) => call("shell", { command }));
    const plan = call("todo", { items: [{ text: "More", status: "pending" }] });
    const agent = { tools: ["shell", "todo"], permissions: { ask: ["shell"] } };
    const { project, editor, id } = await start([...script, plan, "Done."], agent, { answer: () => answers.shift() });
    expect(await editor.prompt(id, "Touch.")).toBe("end_turn");
    expect(fs.readdirSync(project.path("root"))).toEqual(["a", "b"]);
  });

  test("a workflow's approval step asks, also under --yes", async () => {
    const steps = [
      { id: "gate", approve: "Ship ${{ task }}?" },
      { id: "ship", run: "echo shipped" },
    ];
    const project = new Project({ "agents/agent.yaml": { sandbox: { isolation: "none" }, steps } });
    const answers = ["reject_once", "allow_once"];
    const editor = await startEditor(project, { args: ["--yes"], answer: () => answers.shift() });
    const id = await editor.open();
    await expect(editor.prompt(id, "v2")).rejects.toThrow("denied");
    expect(editor.requests[0].toolCall.content[0].content.text).toContain("Ship v2?");
    expect(editor.requests[0].options.map(({ kind }) => kind)).toEqual(["allow_once", "reject_once"]);
    await expect(editor.prompt(id, "Again.")).rejects.toThrow("/continue");
    expect(await editor.prompt(id, "/continue")).toBe("end_turn");
    expect(editor.text().trim()).toBe("shipped");
    expect(editor.calls()).toMatchObject([
      { title: "Step gate", status: "completed" },
      { title: "Step ship: echo shipped", kind: "execute", status: "completed" },
    ]);
  });
});

describe("files in a prompt", () => {
  const link = (file) => ({ type: "resource_link", name: "file", uri: pathToFileURL(file).href });
  const embed = (file, text) => ({ type: "resource", resource: { uri: pathToFileURL(file).href, text } });

  test("reach the model", async () => {
    const { project, model, editor, id } = await start(["Seen."], {}, { files: { "root/a b.txt": "linked-words" } });
    const [file, root] = [project.path("root/a b.txt"), project.path("root")];
    const image = { type: "image", mimeType: "image/png", data: PIXEL };
    await editor.prompt(id, "See", link(file), "in ", link(root), embed("/elsewhere/c.txt", "embedded-words"), image);
    for (const part of ["linked-words", "embedded-words", "data:image/png", `See ${file} in ${root} /elsewhere/c.txt`])
      expect(model.requests[0].raw).toContain(part);
  });

  test("keep their range of lines", async () => {
    const { project, model, editor, id } = await start(["Seen."], {}, { files: { "root/a b.txt": "linked-words" } });
    const linked = link(project.path("root/a b.txt"));
    await editor.prompt(id, { ...linked, uri: `${linked.uri}#L41:43` });
    expect(model.requests[0].raw).toMatch(/linked-words.*a b\.txt#L41:43|a b\.txt#L41:43.*linked-words/);
  });

  test("cannot be hidden, denied or outside the root", async () => {
    const files = { "root/.env": "A=1", "root/private.txt": "p", "root/denied.txt": "d", "outside.txt": "o" };
    const agent = { sandbox: { hide: ["private.txt"] }, permissions: { deny: ["read(denied.txt)"] } };
    const { project, model, editor, id } = await start([], agent, { files });
    fs.symlinkSync("private.txt", project.path("root/alias"));
    for (const [name, reason] of [
      [".env", "hidden"],
      ["private.txt", "sandbox.hide"],
      ["alias", "sandbox.hide"],
      ["denied.txt", "permissions.deny"],
    ]) {
      await expect(editor.prompt(id, "See", link(project.path("root", name)))).rejects.toThrow(reason);
      await expect(editor.prompt(id, "See", embed(project.path("root", name), "x"))).rejects.toThrow(reason);
    }
    await expect(editor.prompt(id, link(project.path("outside.txt")))).rejects.toThrow("sandbox.read");
    await expect(editor.prompt(id, link(project.path("root/missing")))).rejects.toThrow("no such file");
    expect(model.requests).toEqual([]);
  });
});

describe("the end of a turn", () => {
  test("a limit, a failure and a refusal leave the session usable", async () => {
    const refusal = `data: ${JSON.stringify({ choices: [{ delta: {}, finish_reason: "content_filter" }] })}\n\ndata: [DONE]\n\n`;
    const script = [call("list"), { status: 401, body: { error: { message: "bad key" } } }, { stream: refusal }, "Fine."];
    const { editor, id } = await start(script, { limits: { turns: 1 } });
    expect(await editor.prompt(id, "One.")).toBe("max_turn_requests");
    expect(editor.text()).toContain("limits.turns");
    await expect(editor.prompt(id, "Two.")).rejects.toThrow("OPENAI_API_KEY");
    expect(await editor.prompt(id, "Three.")).toBe("refusal");
    await expect(editor.prompt(id, " ")).rejects.toThrow("empty");
    expect(await editor.prompt(id, "Four.")).toBe("end_turn");
  });

  test("a refused message is not sent again, and is not replayed", async () => {
    const refusal = `data: ${JSON.stringify({ choices: [{ delta: {}, finish_reason: "content_filter" }] })}\n\ndata: [DONE]\n\n`;
    const { project, model, editor, id } = await start([{ stream: refusal }, "One.", call("list"), { stream: refusal }, "Two."]);
    for (const text of ["Bad.", "First.", "Worse."]) await editor.prompt(id, text);
    await editor.leave();
    const next = await startEditor(project);
    await next.load(id);
    await next.prompt(id, "Second.");
    expect(next.text("user_message_chunk")).toBe("First.");
    expect(model.requests.at(-1).history.map(({ text }) => text)).toEqual(["First.", "One.", "Second."]);
  });

  test("a reply that broke off is marked, and structured output follows as JSON", async () => {
    const script = [
      { text: "Half", breaks: "reset" },
      { text: "Whole.", ...call("submit", { n: 1 }) },
    ];
    const { editor, id } = await start(script, { output: { type: "object", properties: { n: { type: "number" } } } });
    await editor.prompt(id, "Go.");
    expect(editor.text()).toMatch(/^Half\n\n\(This reply broke off.*\)\n\nWhole\.\s*```json\n\{\n {2}"n": 1/);
  });

  test("a session outlives a mistake in its file", async () => {
    const { project, editor, id } = await start([call("list"), "Fine."], { limits: { turns: 1 } });
    await editor.prompt(id, "Go.");
    const file = project.read("agents/agent.yaml");
    project.write({ "agents/agent.yaml": `${file}limts: {}\n` });
    await expect(editor.prompt(id, "/continue")).rejects.toThrow("limts");
    project.write({ "agents/agent.yaml": file });
    expect(await editor.prompt(id, "Again.")).toBe("end_turn");
    await expect(editor.prompt(id, "/continue")).rejects.toThrow("nothing to continue");
  });

  test("a session is in one editor at a time, until it is closed", async () => {
    const { project, editor, id } = await start(["Fine."]);
    await editor.prompt(id, "Go.");
    const other = await startEditor(project);
    await expect(other.load(id)).rejects.toThrow("in use");
    await editor.agent.request("session/close", { sessionId: id });
    const loads = await Promise.allSettled([other.load(id), other.load(id)]);
    expect(loads[0].status).toBe("fulfilled");
    await other.leave();
    expect((await project.odd(["runs", "--format", "json"])).json()).toMatchObject([{ status: "done" }]);
  });

  test("a cancel stops one session, and the editor's exit stops the rest", async () => {
    const wait = (name) => call("shell", { command: `echo $$ > ${name}.tmp; mv ${name}.tmp ${name}; exec sleep 60` });
    const { project, editor, id } = await start([wait("first"), wait("second"), "Next."]);
    const isAlive = (name) => fs.existsSync(`/proc/${project.read(`root/${name}`).trim()}`);
    const first = editor.prompt(id, "Wait.");
    await until(() => project.read("root/first"));
    await expect(editor.prompt(id, "Meanwhile.")).rejects.toThrow("still working");
    const other = await editor.open();
    editor.prompt(other, "Wait.").catch(() => {});
    await until(() => project.read("root/second"));

    await editor.agent.notify("session/cancel", { sessionId: id });
    expect(await Promise.all([first, editor.prompt(id, "Next.")])).toEqual(["cancelled", "end_turn"]);
    expect([isAlive("first"), isAlive("second"), editor.calls()[0].status]).toEqual([false, true, "failed"]);
    expect(await editor.leave()).toBe(0);
    expect(isAlive("second")).toBe(false);
    const runs = (await project.odd(["runs", "--format", "json"])).json();
    expect(Object.fromEntries(runs.map((run) => [run.id, run.status]))).toEqual({ [id]: "done", [other]: "interrupted" });
  });

  test("a signal during a permission request decides nothing", async () => {
    const agent = { permissions: { ask: ["shell"] } };
    const { project, editor, id } = await start([call("shell", { command: "true" })], agent, {
      answer: () => new Promise(() => {}),
    });
    editor.prompt(id, "Go.").catch(() => {});
    await until(() => expect(editor.requests).toHaveLength(1));
    editor.child.kill("SIGTERM");
    expect(await editor.exited).toBe(143);
    expect(project.read(project.journal())).not.toContain("approval.decided");
    expect(readLastEvent(project).type).toBe("run.ended");
  });
});

test("a bad message costs only itself, and standard output holds only protocol", async () => {
  const { editor, id } = await start(["Fine."]);
  const deep = `${"[".repeat(50_000)}${"]".repeat(50_000)}`;
  const lines = [
    "{oops",
    "null",
    "[]",
    `{"id":"a","method":${deep}}`,
    `{"jsonrpc":"2.0","id":"b","method":"session/new","params":${deep}}`,
  ];
  editor.child.stdin.write(`${lines.join("\n")}\n`);
  await expect(editor.prompt(id, "x".repeat(34 * 1024 * 1024))).rejects.toThrow("32 MB");
  await expect(editor.agent.request("session/prompt", { sessionId: id, prompt: 5 })).rejects.toMatchObject({ code: -32602 });
  await expect(editor.prompt("nobody", "Hi.")).rejects.toMatchObject({ code: -32002 });
  expect(await editor.prompt(id, "Hi.")).toBe("end_turn");
  await editor.leave();
  const messages = editor.output.stdout.trim().split("\n").map(JSON.parse);
  expect(messages.every(({ jsonrpc }) => jsonrpc === "2.0")).toBe(true);
  expect(messages.filter(({ error }) => error)).toHaveLength(lines.length + 3);
});

test("a missing key is the error of the session, and a missing file that of the command", async () => {
  const project = new Project();
  await project.agent([], {}, { provider: { api_key_env: "MISSING_KEY" } });
  await expect((await startEditor(project)).open()).rejects.toThrow("MISSING_KEY");
  expect(await project.odd(["acp", "agents/none.yaml"])).toMatchObject({ code: 2, stdout: "" });
});
