import { expect, test } from "vitest";
import { getStatuses, note, proposing, setUpNotes, startService, TOKEN, WITH_TOKEN } from "../support/actions.js";
import { freePort } from "../support/batch.js";
import { call } from "../support/model.js";

test("--no-send shows the request, and a resume sends it with no key, key command or MCP server", async () => {
  const { project, odd, seen, url, model } = await setUpNotes(proposing("one"));
  const held = await project.odd(["run", "agents/agent.yaml", "Go.", "--no-send"]);
  expect([held.code, seen]).toEqual([0, []]);
  expect(held.stderr).toMatch(new RegExp(`POST ${url}/notes[\\s\\S]*"body": "one"`));
  expect((await project.odd(["resume", "last"])).code).toBe(2);

  const more = "mcp: { absent: { command: no-such-program } }\n";
  project.write({
    "agents/agent.yaml": project.read("agents/agent.yaml").replace(/api_key_env: .*/, 'api_key_command: ["false"]') + more,
  });
  for (const _time of [1, 2])
    expect((await odd("resume", "last")).json().actions).toEqual([
      { name: "note", args: { body: "one" }, status: "done", url: "https://tracker.test/1", error: null },
    ]);
  expect([seen.length, model.requests.length]).toEqual([1, 2]);
  expect((await project.odd(["show", "last"])).stdout).toContain("sent: https://tracker.test/1");
  await project.odd(["show", "last", "--html", "run.html"]);
  expect(project.read("run.html")).toContain("sent: https://tracker.test/1");
});

test("a 429 is retried, a redirect is not followed, and a response cannot show the token", async () => {
  const elsewhere = await startService();
  const answers = [[429, {}, { "retry-after": "0" }], undefined, [307, { echo: TOKEN }, { location: elsewhere.url }]];
  const { run, posted, project } = await setUpNotes(proposing("one", "two", "three"), { answer: (_, index) => answers[index] });
  const failed = await run();
  expect([failed.code, getStatuses(failed), posted()]).toEqual([1, ["done", "failed", "proposed"], ["one", "one", "two"]]);
  expect(failed.json().error).toEqual({
    kind: "action",
    message: expect.stringContaining('does not follow: {"echo":"[redacted]"}'),
  });
  expect(elsewhere.seen).toEqual([]);
  expect(project.read(project.journal())).not.toContain(TOKEN);
});

test("a refused connection fails the run after its retries, and a resume uses the corrected file", async () => {
  const dead = `http://127.0.0.1:${await freePort()}`;
  const { run, odd, project, url, posted } = await setUpNotes(proposing("one"), {
    action: { request: { url: `${dead}/notes` } },
  });
  expect(getStatuses(await run())).toEqual(["failed"]);
  project.write({ "agents/agent.yaml": project.read("agents/agent.yaml").replace(dead, url) });
  expect([getStatuses(await odd("resume", "last")), posted()]).toEqual([["done"], ["one"]]);
});

test("after an unknown outcome, no flag and no missing token leads to a second try, and a denial sends the rest", async () => {
  const { run, odd, project, posted } = await setUpNotes(proposing("one", "two"), {
    answer: (_, index) => (index ? undefined : [502, {}]),
    agent: { permissions: { ask: ["note"], unattended: "refuse" } },
  });
  const waiting = await run("--yes");
  expect([waiting.code, getStatuses(waiting)]).toEqual([4, ["unknown", "proposed"]]);
  expect(waiting.stderr).toContain("It may already have arrived. The service answered 502");
  expect((await project.odd(["resume", "last", "--yes"])).code).toBe(4);
  expect((await odd("resume", "last", "--yes", "--unattended", "refuse")).code).toBe(4);
  const ended = await odd("deny", "last");
  expect([ended.code, getStatuses(ended), posted()]).toEqual([0, ["unknown", "done"], ["one", "two"]]);
});

test("with rerun, an unknown outcome is tried again with the same key, but not for ever", async () => {
  const { run, odd, seen } = await setUpNotes(proposing("one"), {
    answer: (_, index) => (index < 4 ? "drop" : undefined),
    action: { rerun: true },
  });
  const failed = await run();
  expect([failed.code, getStatuses(failed), seen.length]).toEqual([1, ["unknown"], 3]);
  expect([getStatuses(await odd("resume", "last")), seen.length]).toEqual([["done"], 5]);
  expect(new Set(seen.map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
});

test("a connection that an earlier action used is not reused, since a lost one would be retried", async () => {
  const { run, posted } = await setUpNotes(proposing("one", "two"), { answer: (_, index) => (index === 1 ? "drop" : undefined) });
  expect([getStatuses(await run()), posted()]).toEqual([
    ["done", "unknown"],
    ["one", "two"],
  ]);
});

test("an approval covers the request that was shown, and a secret address is shown by its name", async () => {
  const request = {
    url: "${{ env.HOOK }}",
    json: { body: "${{ args.body }}", team: "${{ env.TEAM }}", late: "${{ env.LATE }}" },
  };
  const { project, url, seen } = await setUpNotes(proposing("one"), {
    action: { request },
    agent: { permissions: { ask: ["note"] } },
  });
  const HOOK = `${url}/hooks/secret-path`;
  const odd = (args, TEAM, more) => project.odd([...args, "--format", "json"], { env: { TEAM, ...more } });
  const [shown] = (await odd(["run", "agents/agent.yaml", "Go."], "web")).json().waitingFor;
  expect(shown.request).toEqual({
    method: "POST",
    url: "${{ env.HOOK }}",
    body: { body: "one", team: "web", late: "${{ env.LATE }}" },
  });
  const sender = { ...WITH_TOKEN.env, HOOK, LATE: "set" };
  const approve = async (team) => (await odd(["approve", "last"], team, sender)).json().waitingFor;
  expect(await approve("web")).toMatchObject([{ request: { body: { team: "web", late: "set" } } }]);
  expect(await approve("api")).toMatchObject([{ request: { body: { team: "api" } } }]);
  expect(seen).toEqual([]);
  // A process that lacks a variable sends nothing, and the approval stands.
  expect((await odd(["approve", "last"], "api", { ...sender, LATE: "" })).json().error.message).toContain("LATE is not set");
  expect((await odd(["resume", "last"], "api", sender)).code).toBe(0);
  expect(seen).toMatchObject([{ url: "/hooks/secret-path", json: { body: "one", team: "api", late: "set" } }]);
  expect(project.read(project.journal())).not.toContain("secret-path");
});

test("an approval outlasts a failed try, and a rule that is added after the proposal holds", async () => {
  const { run, odd, project, posted } = await setUpNotes(proposing("one"), {
    answer: (_, index) => (index ? undefined : [403, {}]),
  });
  await run("--no-send");
  project.write({ "agents/agent.yaml": `${project.read("agents/agent.yaml")}permissions: { ask: [note] }\n` });
  const codes = [];
  for (const command of ["resume", "approve", "resume"]) codes.push((await odd(command, "last")).code);
  expect([codes, posted()]).toEqual([
    [4, 1, 0],
    ["one", "one"],
  ]);
});

test("a variable cannot make the address plain HTTP, and a checkout's .env cannot redirect the token", async () => {
  const { project, url, model } = await setUpNotes([], { action: { request: { url: "${{ env.TRACKER }}/notes" } } });
  const run = (env) => project.odd(["run", "agents/agent.yaml", "Go."], { env: { ...WITH_TOKEN.env, ...env } });
  expect(await run({ TRACKER: "http://tracker.invalid" })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("must be HTTPS"),
  });
  project.write({ ".env": `TRACKER=${url}\n` });
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining("may not redirect") });
  expect(model.requests).toEqual([]);
});

test("a policy's endpoints bound the file's address, and each address that arguments make", async () => {
  const { project, run, url, seen, model } = await setUpNotes(
    [note("x", { board: "admin" }), note("x", { board: "web" }), "Done."],
    {
      action: (url) => ({ request: { url: `${url}/boards/\${{ args.board }}/notes` } }),
    },
  );
  const allow = (path) => project.write({ "policy.yaml": { endpoints: [`${model.url}/*`, url + path] } });
  allow("/tickets/*");
  expect(await run("--policy", "policy.yaml")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("does not allow the endpoint"),
  });
  allow("/boards/web/*");
  expect((await run("--policy", "policy.yaml")).code).toBe(0);
  expect(model.requests[1].results[0].error).toContain("does not allow the endpoint");
  expect(seen).toMatchObject([{ url: "/boards/web/notes" }]);
});

test("nothing is sent if the run's patch would lack some of its work", async () => {
  const { run, seen } = await setUpNotes([call("write", { path: "a.txt", content: TOKEN }), note("one"), "Done."], {
    agent: { tools: ["write"] },
  });
  expect([(await run("--patch", "out.patch")).code, seen]).toEqual([1, []]);
});

test("the actions of a run with --patch can be sent after the patch has been applied", async () => {
  const script = [call("write", { path: "a.txt", content: "new\n" }), note("one"), "Done."];
  const { run, odd, project, posted } = await setUpNotes(script, { agent: { tools: ["write"] } });
  const { patch } = (await run("--patch", "out.patch", "--no-send")).json();
  project.sh("git apply ../out.patch", "root");
  expect((await odd("resume", "last")).json()).toMatchObject({ status: "done", patch });
  expect([posted(), project.read("out.patch"), project.read("root/a.txt")]).toEqual([["one"], patch, "new\n"]);
});

test("a resume that only sends leaves the patch as it was adapted for git apply", async () => {
  const script = [call("write", { path: "a.bin", content: "\0new" }), note("one"), "Done."];
  const { run, odd, project } = await setUpNotes(script, { agent: { tools: ["write"] } });
  project.sh("git init -q --object-format=sha256", "root");
  await run("--patch", "out.patch", "--no-send");
  // An earlier resume was killed just after its start.
  const journal = project.read(project.journal());
  project.write({ [project.journal()]: journal + journal.slice(0, journal.indexOf("\n") + 1) });
  expect((await odd("resume", "last")).code).toBe(0);
  project.sh("git apply ../out.patch", "root");
  expect(project.read("root/a.bin")).toBe("\0new");
});

test("--no-send shows the request of the file as it is now, also while a variable is not set", async () => {
  const request = { url: "http://127.0.0.1:1/first", json: { body: "${{ args.body }}", team: "${{ env.TEAM }}" } };
  const { project } = await setUpNotes(proposing("one"), { action: { request } });
  await project.odd(["run", "agents/agent.yaml", "Go.", "--no-send"]);
  project.write({ "agents/agent.yaml": project.read("agents/agent.yaml").replace("/first", "/second") });
  expect((await project.odd(["resume", "last", "--no-send"])).stderr).toContain("/second");
});
