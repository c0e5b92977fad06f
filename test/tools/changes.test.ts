import { expect, test } from "vitest";
import { TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";
import { Project } from "../support/project.js";

const COMMIT = "git init -q; git add -A; git commit -qm start";
const AGENT = { tools: ["shell", "changes"] };
const shell = (command) => call("shell", { command });
const source = Array.from({ length: 200 }, (_, line) => `  const value${line} = compute("argument", ${line});\n`).join("");

test.each([
  ["in place", {}, {}],
  ["without checkpoints", { checkpoints: false }, {}],
  ["on a copy", {}, { patch: "out.patch" }],
])("%s, changes gives the run's work and not the person's, at about the size of git's diff", async (_, agent, settings) => {
  const edit = "sed -i '/0 = /s/compute/derive/' a.js; echo new > 'b é.js'; git rm -q gone.js";
  const files = { "root/a.js": source, "root/gone.js": "old\n", "root/mine.js": "old\n" };
  const script = [call("changes"), shell(edit), call("changes"), call("changes", { path: "b é.js" }), "Done."];
  const harness = new TestHarness(script, { ...AGENT, ...agent }, files);
  harness.sh(`${COMMIT}; cp -r . ../twin; echo my draft >> mine.js`, "root");
  await harness.runTask(settings);
  const [before, , all, one] = harness.requests.slice(1).map(({ results }) => results[0]);
  expect([before, all.files, one.files]).toEqual([{ diff: "", files: 0 }, 3, 1]);
  expect([all.diff.includes("+  const value10 = derive"), all.diff.includes("my draft"), one.diff.includes("+new")]).toEqual([
    true,
    false,
    true,
  ]);
  expect(all.diff.match(/@@ .*,0 .*/g)).toEqual([expect.stringContaining("-0,0"), expect.stringContaining("+0,0")]);
  expect(JSON.stringify(all).length).toBeLessThan(1.2 * harness.sh(`${edit}; git add -A; git diff --cached`, "twin").length);
});

test.each([{}, { patch: "out.patch" }])("with %j, a sub-agent gets no diff of a file that it may not read", async (settings) => {
  const reviewer = {
    provider: "ollama",
    model: "m",
    tools: ["changes"],
    sandbox: { hide: ["hidden*"] },
    permissions: { deny: ["read(denied*)"] },
  };
  const script = [
    shell("echo x | tee open.txt 'hidden é.txt' > 'denied \"b\".txt'; echo more >> hidden-old; mv hidden-old moved"),
    call("delegate", { agent: "reviewer", task: "Review." }),
    call("changes"),
    "Fine.",
    "Done.",
  ];
  const files = { "agents/reviewer.yaml": reviewer, "root/hidden-old": source };
  const harness = new TestHarness(script, { ...AGENT, agents: ["./reviewer.yaml"] }, files);
  harness.sh(COMMIT, "root");
  await harness.runTask(settings);
  const { diff } = harness.requests[3].results[0];
  expect([diff.includes("open.txt"), /hidden|denied/.test(diff)]).toEqual([true, false]);
});

test("a diff that is too long keeps whole files, and names the others", async () => {
  const harness = new TestHarness([shell("seq 3000 | tee a > b; echo x > c"), call("changes"), "Done."], AGENT);
  await harness.runTask();
  const result = harness.requests[2].results[0];
  expect(result).toMatchObject({ files: 3, truncated: true, hint: "The diff lacks 1 file. Ask for them by path: b" });
  expect(result.diff).toMatch(/\+3000\n.*\+x\n$/s);
});

test("changes works in a test, which leaves no checkpoints behind", async () => {
  const replies = [
    { calls: [{ tool: "shell", args: { command: "echo x > a" } }] },
    { calls: [{ tool: "changes" }] },
    { text: "Done." },
  ];
  const hooks = { after_tool: [{ match: "changes", run: "cat > seen" }] };
  const tests = [{ name: "sees", task: "Go.", replies, expect: { files: { seen: { contains: "+x" } } } }];
  const project = new Project({ "agents/agent.test.yaml": { agent: "./agent.yaml", tests } });
  await project.agent([], { ...AGENT, hooks });
  const { code, stdout } = await project.odd(["test", "agents/agent.test.yaml"]);
  expect([code, project.sh("find . -path '*checkpoints/*'")], stdout).toEqual([0, ""]);
});
