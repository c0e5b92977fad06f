import { spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { TestHarness } from "../../support/in-process.js";
import { call, listen } from "../../support/model.js";
import { has } from "../../support/needs.js";
import { Project, REPOSITORY } from "../../support/project.js";

const MODULES = path.join(REPOSITORY, "node_modules");
const real = (name) => path.join(MODULES, `@modelcontextprotocol/server-${name}/dist/index.js`);
const HOUR = 3_600_000;
const AWKWARD = { command: process.execPath, args: [path.join(REPOSITORY, "test/support/awkward-server.mjs")] };

// The server has no setting for its address, and would listen on every one.
const ON_LOOPBACK = `import net from "node:net";
  const { listen } = net.Server.prototype;
  net.Server.prototype.listen = function (port) {
    return listen.call(this, Number(port), "127.0.0.1", () => process.send(this.address().port));
  };`;

async function startEverything(transport, wantedPort = 0) {
  const args = ["--import", `data:text/javascript,${encodeURIComponent(ON_LOOPBACK)}`, real("everything"), transport];
  const child = spawn(process.execPath, args, {
    env: { PORT: String(wantedPort) },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [port] = await once(child, "message");
  return { child, port, url: `http://127.0.0.1:${port}/${transport === "sse" ? "sse" : "mcp"}` };
}

/** Makes each call of the server `s` in a turn of its own. A function among them is run between two turns. */
async function callTools(server, steps, agent = {}, files = {}) {
  const queue = [...steps];
  const script = async () => {
    while (typeof queue[0] === "function") await queue.shift()(harness);
    const [name, args] = queue.shift() ?? [];
    return name ? call(`s__${name}`, args) : "Done.";
  };
  const harness = new TestHarness(script, { tools: [], mcp: { s: server }, ...agent }, files);
  expect((await harness.runTask()).error).toBeNull();
  return harness.requests.slice(1).map(({ results }) => results[0]);
}

/** Stops the clock of this process. Returns a function that moves it on, once a file shows that the server has got that far. */
function stopTheClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  return async (harness, file, ms) => {
    while (!harness.exists(file)) await sleep(10);
    await vi.advanceTimersByTimeAsync(ms);
  };
}

describe("server-everything", () => {
  test.each(["stdio", "streamableHttp", "sse"])("over %s, results of every kind reach the model", async (transport) => {
    const server =
      transport === "stdio"
        ? { command: process.execPath, args: [real("everything")] }
        : { url: (await startEverything(transport)).url };
    const calls = [
      { name: "s__echo", args: { message: "héllo" } },
      { name: "s__get-structured-content", args: { location: "Chicago" } },
      { name: "s__get-resource-reference", args: { resourceId: -1 } },
      { name: "s__get-resource-reference", args: { resourceId: 1 } },
      { name: "s__get-resource-links", args: { count: 1 } },
      { name: "s__trigger-long-running-operation", args: { duration: 0.1, steps: 2 } },
      { name: "s__get-tiny-image", args: {} },
    ];
    const run = await new Project().run([{ calls }, "Done."], { tools: [], mcp: { s: server } });
    expect(run.code, run.stderr).toBe(0);
    expect(run.requests[1].results).toEqual([
      { content: "Echo: héllo" },
      { structured: { temperature: expect.any(Number), conditions: expect.any(String), humidity: expect.any(Number) } },
      { error: expect.stringContaining("resourceId") },
      { content: expect.stringContaining("Resource 1") },
      { content: expect.stringContaining("[resource demo://") },
      { content: expect.stringContaining("completed") },
      { content: expect.stringContaining("[image 1]") },
    ]);
    expect(run.requests[1].raw).toContain("data:image/png;base64,");
    expect(run.stderr).not.toContain("Starting default");
  });

  test.each(["streamableHttp", "sse"])(
    "over %s, a death ends the call before its timeout, and the next connects anew",
    async (transport) => {
      const { child, port, url } = await startEverything(transport);
      const results = await callTools({ url, timeout: "1h" }, [
        () => setTimeout(() => child.kill("SIGKILL"), 300), // The call is sent at once, so it is under way by then.
        ["trigger-long-running-operation", { duration: 1000, steps: 1 }],
        ["echo", { message: "anyone?" }],
        () => startEverything(transport, port),
        ["echo", { message: "back" }],
      ]);
      expect(results).toEqual([
        { error: expect.stringContaining("failed during the call") },
        { error: expect.stringContaining("did not start") },
        { content: "Echo: back" },
      ]);
    },
  );

  test("headers go with every request, also after a redirect, and the session is ended", async () => {
    const { url } = await startEverything("streamableHttp");
    const seen = [];
    const gateway = http.createServer((request, response) => {
      const { method, headers } = request;
      if (request.url !== "/mcp/") return response.writeHead(307, { location: "/mcp/" }).end();
      seen.push(`${method} ${headers["x-team"]}`);
      const onward = http.request(url, { method, headers }, (answer) => {
        answer.on("error", () => {}).pipe(response.writeHead(answer.statusCode, answer.headers));
      });
      request.pipe(onward.on("error", () => response.destroy()));
    });
    const server = { url: `http://127.0.0.1:${await listen(gateway)}/mcp`, headers: { "X-Team": "blue" } };
    expect(await callTools(server, [["echo", { message: "hi" }]])).toEqual([{ content: "Echo: hi" }]);
    expect([...new Set(seen)].sort()).toEqual(["DELETE blue", "GET blue", "POST blue"]);
  });
});

describe("server-filesystem", () => {
  const files = { "root/inside.txt": "inside", "outside.txt": "outside" };
  const steps = [
    ["read_text_file", { path: "root/inside.txt" }],
    ["read_text_file", { path: "outside.txt" }],
  ];
  const server = { command: process.execPath, args: [real("filesystem"), ".."] };

  test("starts in the agent's folder, outside the sandbox", async () => {
    expect((await callTools(server, steps, {}, files)).map(({ content }) => content)).toEqual(["inside", "outside"]);
  });

  test.skipIf(!has.bubblewrap)("sees only the sandbox when it is isolated", async () => {
    const sandbox = { isolation: "required", read: [MODULES] };
    const [inside, outside] = await callTools({ ...server, isolated: true }, steps, { sandbox }, files);
    expect([inside.content, outside.error]).toEqual(["inside", expect.stringContaining("ENOENT")]);
  });
});

describe("an awkward server", () => {
  test("keeps its state after a call that it ignores, and is restarted once it freezes", async () => {
    const skipAhead = stopTheClock();
    const [ignored, kept, frozen, fresh] = await callTools({ ...AWKWARD, timeout: "1h" }, [
      (harness) => void skipAhead(harness, "agents/heard-ignore", HOUR),
      ["ignore"],
      ["count"],
      // The second hour is for the ping that follows the timeout.
      (harness) => void skipAhead(harness, "agents/heard-freeze", 2 * HOUR),
      ["freeze"],
      ["count"],
    ]);
    expect([ignored.error, frozen.error]).toEqual([
      expect.stringMatching(/mcp\.s\.timeout\)\.$/),
      expect.stringContaining("starts it again"),
    ]);
    expect([kept, fresh]).toEqual([{ content: "2" }, { content: "1" }]);
  });

  test("may chatter, die and fail to come back, at one call each; it ends with the run", async () => {
    const [heard, died, broken, { content: pid }] = await callTools(AWKWARD, [
      ["chatter"],
      ["die"],
      (harness) => harness.write({ "agents/broken": "" }),
      ["count"],
      (harness) => harness.sh("rm agents/broken"),
      ["pid"],
    ]);
    expect(heard).toEqual({ content: "heard" });
    expect([died.error, broken.error]).toEqual([
      expect.stringContaining("exited with 7"),
      expect.stringContaining("it is broken now"),
    ]);
    expect(() => process.kill(Number(pid), 0)).toThrow("ESRCH");
  });

  test("cannot pass a secret on as a key of its data", async () => {
    const harness = new TestHarness([call("s__owners"), "Done."], {
      mcp: { s: { ...AWKWARD, env: { TOKEN: "${{ env.GIVEN }}" } } },
    });
    await harness.runTask({ env: { GIVEN: "a-made-up-token" } });
    expect(harness.requests[1].results).toEqual([{ structured: { "[redacted]": "me" } }]);
  });

  test("is shared by the sub-agents, offers what the filter names, and a pattern that matches nothing is a warning", async () => {
    const script = [call("s__count"), call("delegate", { agent: "self", task: "Count." }), call("s__count"), "Counted.", "Done."];
    const harness = new TestHarness(script, {
      tools: [],
      agents: ["self"],
      mcp: { s: { ...AWKWARD, tools: ["co*", "s__die", "nope"] } },
    });
    await harness.runTask();
    expect(harness.requests[0].tools.map(({ name }) => name)).toEqual(["delegate", "s__count", "s__die"]);
    expect(harness.requests[3].results).toEqual([{ content: "2" }]);
    expect(harness.ofType("warning").at(-1).message).toContain('"nope" in mcp.s.tools');
  });
});

describe("a server that does not start", () => {
  const start = (s, env) => new TestHarness([], { mcp: { s } }).runTask({ env });

  test.each([
    [{ command: "no-such-program" }, /did not start.*no-such-program/s],
    [{ url: "${{ env.WHERE }}" }, /mcp\.s\.url is not an address/],
    [
      { command: "sh", args: ["-c", "echo bad $TOKEN >&2; exit 3"], env: { TOKEN: "${{ env.GIVEN }}" } },
      /exited with 3.*bad \[redacted\]/s,
    ],
  ])("%j", async (server, said) => {
    await expect(start(server, { WHERE: "http://127.0.0.1:port", GIVEN: "a-made-up-token" })).rejects.toThrow(said);
  });

  test("says what it printed before it fell silent", async () => {
    const skipAhead = stopTheClock();
    const args = ["-c", "read request; echo waiting for a login >&2; touch begun; sleep 100"];
    const harness = new TestHarness([], { mcp: { s: { command: "sh", args, timeout: "1h" } } });
    void skipAhead(harness, "agents/begun", HOUR);
    await expect(harness.runTask()).rejects.toThrow(/no answer in 1h.*a login/s);
  });

  test.each([401, 404, 500])("says that it answered %i", async (status) => {
    const port = await listen(http.createServer((_, response) => response.writeHead(status).end("Go away.")));
    await expect(start({ url: `http://127.0.0.1:${port}/mcp` })).rejects.toThrow(`it answered ${status}`);
  });

  test("is exit 2 without waiting for the others, and leaves no journal", async () => {
    const project = new Project();
    const mcp = { slow: { command: "sleep", args: ["100"], timeout: "1h" }, dead: { command: "false" } };
    const run = await project.run([], { mcp });
    expect([run.code, run.stderr, project.sh("ls state/runs")]).toEqual([2, expect.stringContaining('"dead" did not start'), ""]);
  });
});

test("a loose definition is repaired, and a malformed one costs only its own tool", async () => {
  const harness = new TestHarness([call("s__count"), "Done."], { tools: [], mcp: { s: { ...AWKWARD, env: { SLOPPY: "1" } } } });
  expect((await harness.runTask()).error).toBeNull();
  expect(harness.requests[1].results).toEqual([{ content: "1" }]);
  expect(harness.requests[0].tools.map(({ name }) => name)).not.toContain("s__pid");
  expect(harness.ofType("warning")).toMatchObject([
    { message: expect.stringContaining('"pid" of the MCP server "s" is left out') },
  ]);
});
