import path from "node:path";
import { expect, test } from "vitest";
import { BASE, TestHarness } from "../../support/in-process.js";
import { call } from "../../support/model.js";
import { REPOSITORY } from "../../support/project.js";
import { expression, WorkflowHarness } from "../../support/workflow.js";

const server = (...args) => ({
  command: process.execPath,
  args: [path.join(REPOSITORY, "test/support/awkward-server.mjs"), ...args],
});

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** An agent that asks its server for its process id. `alive` counts the servers at each answer, and for the task "Last.". */
function watchServers() {
  const seen = { pids: new Set(), alive: [] };
  const script = ({ task, results }) => {
    if (!results.length && task !== "Last.") return call("s__pid");
    if (results.length) seen.pids.add(Number(results[0].content));
    seen.alive.push([...seen.pids].filter(isAlive).length);
    return "ok";
  };
  return { seen, script };
}

async function runItems(agent, step) {
  const { seen, script } = watchServers();
  const steps = [
    { for_each: ["a", "b", "c", "d"], agent: "./a.yaml", task: "Look.", ...step },
    { agent: "./last.yaml", task: "Last." },
  ];
  expect((await new WorkflowHarness({ steps }, { a: agent, last: {} }, script).start()).error).toBeNull();
  return seen;
}

test("items share one server, which ends with the last of them", async () => {
  const { pids, alive } = await runItems({ mcp: { s: server() } }, {});
  expect([pids.size, alive]).toEqual([1, [1, 1, 1, 1, 0]]);
});

test("the servers of items with different inputs do not pile up", async () => {
  const agent = { inputs: { name: { type: "string", default: "" } }, mcp: { s: server(expression("inputs.name")) } };
  const { pids, alive } = await runItems(agent, { inputs: { name: expression("item") } });
  expect([pids.size, alive]).toEqual([4, [1, 2, 2, 2, 0]]);
});

test("the server of items ends with their step, also if that is cut short", async () => {
  const { seen, script } = watchServers();
  const each = { for_each: ["Look.", "", "Look."], agent: "./a.yaml", task: expression("item") };
  const steps = [
    { steps: [each], continue_on_error: true },
    { agent: "./last.yaml", task: "Last." },
  ];
  await new WorkflowHarness({ steps }, { a: { mcp: { s: server() } }, last: {} }, script).start();
  expect(seen.alive).toEqual([1, 0]);
});

test("the server of a sub-agent has ended when its caller goes on", async () => {
  const { seen, script } = watchServers();
  const top = ({ results }) =>
    results.length ? script({ task: "Last.", results: [] }) : call("delegate", { agent: "helper", task: "Look." });
  const helper = { ...BASE, description: "Helps.", sandbox: { isolation: "none" }, mcp: { s: server() } };
  const harness = new TestHarness(
    (request) => (request.task === "Look." ? script : top)(request),
    { agents: ["./helper.yaml"] },
    { "agents/helper.yaml": helper },
  );
  expect([(await harness.runTask()).error, seen.alive]).toEqual([null, [1, 0]]);
});
