import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { processesWith, toolsIn } from "../support/toolbox.js";

const PATIENT = { timeout: 30_000 };

describe.each(["none", "required"])("with isolation: %s", (isolation) => {
  const each = test.skipIf(process.platform !== "linux" || (isolation === "required" && !has.bubblewrap));

  each("a server that one command starts answers the next", async () => {
    const server = `const server = require("net").createServer((socket) => socket.end("hello"));
      server.listen(0, "127.0.0.1", () => require("fs").writeFileSync("port", String(server.address().port)));`;
    const { out } = toolsIn(new Project({ "root/server.cjs": server }), { isolation });
    expect(await out("node server.cjs & echo started")).toBe("started\n");
    expect(await out("until [ -s port ]; do sleep 0.05; done; cat < /dev/tcp/127.0.0.1/$(cat port)")).toBe("hello");
  });

  each.each([
    ["ends", 0],
    ["SIGTERM", 143],
    ["SIGKILL", "SIGKILL"],
  ])("nothing outlives a run: %s", async (how, code) => {
    const project = new Project();
    const name = `${project.folder}/sleeper`;
    project.write({
      "root/start.sh": `(exec -a ${name} sleep 100) &\nsetsid bash -c "trap '' TERM HUP; exec -a ${name} sleep 100" &`,
      "tmp/kept": "",
    });
    const ending = {};
    const answer = new Promise((resolve) => Object.assign(ending, { resolve }));
    await project.agent([call("shell", { command: "bash start.sh" }), answer], { sandbox: { isolation } });
    const run = project.start(["run", "agents/agent.yaml", "Do it."], { env: { TMPDIR: project.path("tmp") } });
    await expect.poll(() => processesWith(`${name}\u0000100`).length, PATIENT).toBe(2);
    if (how === "ends") ending.resolve("Done.");
    else run.child.kill(how);
    expect((await run.done).code).toBe(code);
    await expect.poll(() => processesWith(project.folder), PATIENT).toEqual([]);
    if (how === "SIGKILL") {
      await project.agent(["Done."], { sandbox: { isolation } });
      expect((await project.odd(["resume", "last"])).code).toBe(0);
    }
    expect(fs.readdirSync(project.path("tmp"))).toEqual(["kept"]);
  });

  each("a sandbox that is closed as it starts leaves nothing, and starts nothing later", async () => {
    const project = new Project({ "tmp/kept": "" });
    const { sandbox, shell } = toolsIn(project, { isolation }, { env: { TMPDIR: project.path("tmp") } });
    const started = sandbox.start().catch(() => {});
    await Promise.resolve();
    await sandbox.close();
    await started;
    expect(await shell("true")).toEqual({ error: "The sandbox is closed." });
    await expect.poll(() => processesWith(project.folder), PATIENT).toEqual([]);
    expect(fs.readdirSync(project.path("tmp"))).toEqual(["kept"]);
  });
});
