import { setImmediate as tick } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { BASE, delegate, Rig } from "../support/in-process.js";
import { call } from "../support/model.js";

const toHelper = call("delegate", { agent: "helper", task: "help" });
const withHelper = (script, helper, agent = {}) =>
  new Rig(script, { agents: ["./helper.yaml"], ...agent }, { "agents/helper.yaml": { ...BASE, ...helper } });

describe("sub-agents", () => {
  test("run four at a time, and answer in the order of the calls", async () => {
    const tasks = ["1", "2", "3", "4", "5", "6"];
    const waiting = [];
    const rig = new Rig(
      ({ task, results }) => {
        if (tasks.includes(task)) return new Promise((resolve) => waiting.push(() => resolve(`did ${task}`)));
        return results.length ? "Done." : delegate(...tasks);
      },
      { agents: ["self"] },
    );
    const running = rig.go();
    for (const expected of [4, 2]) {
      await expect.poll(() => waiting.length, { timeout: 30_000 }).toBe(expected);
      await tick();
      expect(waiting).toHaveLength(expected);
      for (const answer of waiting.splice(0).reverse()) answer();
    }
    await running;
    expect(rig.requests.at(-1).results).toEqual(tasks.map((task) => ({ text: `did ${task}` })));
  });

  test("go three levels deep, each on a thread named after its call", async () => {
    const script = ({ results, tools }) => (results.length || !tools.length ? "Done." : delegate("again"));
    const rig = new Rig(script, { tools: [], agents: ["self"] });
    await rig.go();
    expect(rig.ofType("agent.started").map(({ thread }) => thread)).toEqual([
      "main",
      "main/1.1",
      "main/1.1/1.1",
      "main/1.1/1.1/1.1",
    ]);
  });

  test("give their output", async () => {
    const rig = withHelper([toHelper, call("submit", { n: 1 }), "Done."], { output: { type: "object" } });
    expect((await rig.go()).output).toBeNull();
    expect(rig.requests[2].results).toEqual([{ text: "", output: { n: 1 } }]);
  });

  test("obey their caller's deny and ask, whatever they allow themselves", async () => {
    const writes = { calls: ["denied", "asked", "free"].map((path) => ({ name: "write", args: { path, content: "" } })) };
    const helper = { tools: ["write"], permissions: { ask: ["write"], allow: ["write(*)"] } };
    const rig = withHelper([toHelper, writes, "Helped.", "Done."], helper, {
      permissions: { deny: ["write(denied)"], ask: ["write(asked)"] },
    });
    await rig.go();
    expect(rig.sh("ls root")).toBe("free\n");
  });

  test.each([
    ["scripted", "chosen"],
    ["own", "own"],
  ])("with the model %s use %s under --model", async (model, used) => {
    const rig = withHelper([toHelper, "Helped.", "Done."], { model });
    await rig.go({ model: "chosen" });
    expect(rig.requests.map((request) => request.model)).toEqual(["chosen", used, "chosen"]);
  });

  test("take the top agent's inputs of the same name, and one that they lack stops the run before it starts", async () => {
    const inputs = { base: { type: "string" } };
    const rig = withHelper([toHelper, "Helped.", "Done."], { inputs, system_prompt: "Since ${{ inputs.base }}." }, { inputs });
    await rig.go({ inputs: { base: "next" } });
    expect(rig.requests[1].system).toBe("Since next.");
    rig.declare({ agents: ["./helper.yaml"] });
    await expect(rig.go()).rejects.toThrow('For the sub-agent "helper"');
  });

  test("that fail, cannot start or are misnamed are tool errors", async () => {
    const script = [
      call("delegate", { agent: "helpr", task: "x" }),
      delegate(" "),
      delegate("x"),
      { error: "auth" },
      toHelper,
      "Done.",
    ];
    const rig = withHelper(script, { mcp: { s: { command: "false" } } }, { agents: ["./helper.yaml", "self"] });
    expect((await rig.go()).status).toBe("done");
    expect(rig.ofType("tool.ended").map(({ result }) => result.error)).toEqual(
      ['"helper"', "blank", "No: auth.", "did not start"].map((text) => expect.stringContaining(text)),
    );
  });
});

describe("skills", () => {
  const body = `Begin. ${"Do it well. ".repeat(5000)}End.`;
  const files = {
    "agents/skills/style/SKILL.md": `---\ndescription: How to write.\n---\n${body}\n`,
    "agents/skills/style/notes/more.md": "More.",
    "agents/skills/style/.env": "A=1",
  };

  test("are listed by description, and load whole with their files", async () => {
    const rig = new Rig(
      [call("skill", { name: "stile" }), call("skill", { name: "style" }), "Done."],
      { skills: ["./skills"] },
      files,
    );
    await rig.go();
    expect(rig.requests[0].system).toMatch(/\n- style: How to write\.$/);
    expect(rig.requests[1].results[0].error).toContain('"style"');
    expect(rig.requests[2].results).toEqual([
      { instructions: body, folder: rig.path("agents/skills/style"), files: ["SKILL.md", "notes/more.md"] },
    ]);
  });

  test("stay word for word through a compaction, as the plan does", async () => {
    const todo = call("todo", { items: [{ text: "the plan", status: "done" }] });
    const script = [call("skill", { name: "style" }), todo, call("list"), { error: "overflow" }, "Done."];
    const rig = new Rig(script, { tools: ["list", "todo"], skills: ["./skills"], compaction: { strategy: "window" } }, files);
    await rig.go();
    expect(rig.requests[4].messages[0].content).toContain(`${body}\n</skill>\n\n<todo>\n[done] the plan`);
  });
});
