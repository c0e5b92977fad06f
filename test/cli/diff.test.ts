import { expect, test } from "vitest";
import { Project } from "../support/project.js";

const AGENT = { provider: "echo", model: "m", tools: ["shell"] };

function repository(files) {
  const project = new Project(files);
  project.sh("git init -q -b main; git add -A; git commit -qm start; git switch -qc feature");
  const diff = async (...args) => (await project.odd(["diff", "--base", "main", "--format", "json", ...args])).json().changes;
  return { project, diff };
}

test("compares with the merge base, so what main has gained since is not this branch's change", async () => {
  const { project, diff } = repository({ "agents/a.yaml": AGENT });
  project.sh("git switch -q main; echo 'limits: { turns: 5 }' >> agents/a.yaml; git commit -qam later; git switch -q feature");
  expect(await diff()).toEqual([]);
});

test("sees a change through a linked base file, a prompt and a hook's script", async () => {
  const hooks = { before_tool: [{ run: "sh $ODD_AGENT_DIR/guard.sh" }] };
  const project = new Project({
    "agents/a.yaml": { extends: "../link/base.yaml", hooks, system_prompt: { file: "prompt.md" } },
    "agents/prompt.md": "Old.",
    "agents/guard.sh": "exit 1",
    "lib/base.yaml": AGENT,
  });
  project.sh("ln -s lib link; git init -q; git add -A; git commit -qm start");
  project.write({
    "agents/prompt.md": "New.",
    "agents/guard.sh": "exit 0",
    "lib/base.yaml": { ...AGENT, sandbox: { network: true } },
  });
  const run = await project.odd(["diff", "--base", "HEAD", "--check", "--format", "json", "."], { cwd: "agents" });
  expect([run.code, run.json().changes]).toEqual([
    1,
    [
      { file: "a.yaml", key: "sandbox.network", effect: "widens", message: "may reach any host" },
      { file: "a.yaml", key: "run", effect: "widens", message: "the program guard.sh changed" },
      { file: "a.yaml", key: "system_prompt", effect: "neutral", message: "the text changed" },
    ],
  ]);
});

test("a new agent widens, as does one that was invalid; a removed one narrows; partial and test files are no agents", async () => {
  const { project, diff } = repository({ "agents/gone.yaml": AGENT, "agents/fixed.yaml": "tols: []" });
  project.sh("rm agents/gone.yaml");
  project.write({
    "agents/new.yaml": AGENT,
    "agents/fixed.yaml": AGENT,
    "agents/base.yaml": { partial: true },
    "agents/a.test.yaml": "",
  });
  expect((await diff()).map(({ file, effect }) => `${file} ${effect}`)).toEqual([
    "agents/fixed.yaml widens",
    "agents/new.yaml widens",
    "agents/gone.yaml narrows",
  ]);
});

test("a base that git ignores is read from the disk on both sides", async () => {
  const files = {
    ".gitignore": "node_modules",
    "node_modules/kit/base.yaml": AGENT,
    "agents/a.yaml": { extends: "../node_modules/kit/base.yaml" },
  };
  expect(await repository(files).diff()).toEqual([]);
});

test("text from a file cannot leave its cell of the Markdown table", async () => {
  const project = new Project({
    "old.yaml": AGENT,
    "new.yaml": { ...AGENT, name: "old", permissions: { deny: ["shell(a | `b`\n<img>)"] } },
  });
  const { stdout } = await project.odd(["diff", "old.yaml", "new.yaml", "--format", "markdown"]);
  expect(stdout.trimEnd().split("\n").at(-1)).toBe(
    "| narrows | `new.yaml` | `permissions.deny` | `` denies shell(a \\| `b`\\n<img>) `` |",
  );
});

test.each([
  [["--base", "nowhere"], "fetch-depth"],
  [["--base", "main", "elsewhere"], "elsewhere"],
  [["agents/a.yaml"], "odd diff OLD NEW"],
  [["agents/a.yaml", "absent.yaml"], "absent.yaml"],
])("diff %j is exit 2, and says what to do", async (args, advice) => {
  const run = await repository({ "agents/a.yaml": AGENT }).project.odd(["diff", ...args]);
  expect([run.code, run.stderr]).toEqual([2, expect.stringContaining(advice)]);
});

test("a path that reaches the repository through a link is compared with the commit too", async () => {
  const project = new Project({ "repo/agents/a.yaml": AGENT });
  project.sh("ln -s repo link; cd repo; git init -q; git add -A; git commit -qm start");
  project.write({ "repo/agents/a.yaml": { ...AGENT, sandbox: { network: true } } });
  const run = await project.odd(["diff", "--base", "HEAD", "--format", "json", project.path("link/agents")], { cwd: "link" });
  expect(run.json().changes).toMatchObject([{ key: "sandbox.network", effect: "widens" }]);
});

test("a path counts by where its links lead, also to what this machine lacks", async () => {
  const reading = (...read) => ({ "agents/a.yaml": { ...AGENT, sandbox: { read } } });
  const { project, diff } = repository({ ...reading("../data"), "samples/a": "" });
  project.sh("ln -s samples data; ln -s ../absent/keys keys; git add -A; git commit -qm links; git branch -f main");
  expect(await diff()).toEqual([]);
  project.sh("ln -sfn .. data");
  project.write(reading("../data", "../keys"));
  expect((await diff()).map(({ message }) => message)).toEqual(["may read ..", "may read ../absent/keys"]);
});

test("a base in a package that node_modules links to is compared with the commit", async () => {
  const { project, diff } = repository({
    ".gitignore": "node_modules\n",
    "agents/a.yaml": { extends: "../node_modules/@team/bases/base.yaml" },
    "packages/bases/base.yaml": AGENT,
  });
  project.sh("mkdir -p node_modules/@team; ln -s ../../packages/bases node_modules/@team/bases");
  expect(await diff()).toEqual([]);
  project.write({ "packages/bases/base.yaml": { ...AGENT, sandbox: { network: true } } });
  expect(await diff()).toMatchObject([{ key: "sandbox.network", effect: "widens" }]);
});

test("a program counts however its path is quoted, and when it comes or goes", async () => {
  const checks = ['"$ODD_AGENT_DIR/a b.sh"', "$ODD_AGENT_DIR/'c d.sh'", "echo `$ODD_AGENT_DIR/e.sh`", "$ODD_AGENT_DIR/new.sh"];
  const scripts = (text) => Object.fromEntries(["a b", "c d", "e"].map((name) => [`agents/${name}.sh`, text]));
  const { project, diff } = repository({ "agents/a.yaml": { ...AGENT, checks }, ...scripts("exit 1") });
  project.write({ ...scripts("exit 0"), "agents/new.sh": "exit 0" });
  project.sh("rm agents/e.sh");
  expect((await diff()).map(({ message }) => message)).toEqual(
    ["a b.sh changed", "c d.sh changed", "e.sh is gone", "new.sh is new"].map((change) => `the program ${change}`),
  );
});

test("a skill whose link leads to another folder widens", async () => {
  const skill = "---\ndescription: S.\n---\nDo.";
  const { project, diff } = repository({
    "agents/a.yaml": { ...AGENT, skills: ["../s"] },
    "a/SKILL.md": skill,
    "b/SKILL.md": skill,
  });
  project.sh("ln -s a s; git add -A; git commit -qm link; git branch -f main; ln -sfn b s");
  expect(await diff()).toMatchObject([{ key: "skills.s", effect: "widens" }]);
});
