import { expect, test } from "vitest";
import { Project } from "../support/project.js";

const SECRET = "dummy-secret-value";
const AGENT = { provider: "echo", model: "m" };
const prompt = (file) => ({ ...AGENT, system_prompt: { file } });

test("a hidden .env file is refused wherever it is named, by path or by link, and none of it is quoted", async () => {
  const project = new Project({
    ".env": `${SECRET}: [\${{ x }}\n`,
    "sub/.env.local": `${SECRET}: [\${{ x }}\n`,
    "agents/base.yaml": { extends: "../sub/.env.local" },
    "agents/link.yaml": prompt("link.md"),
    "agents/prompt.yaml": prompt("../.env"),
    "agents/skill.yaml": { ...AGENT, skills: ["../skill"] },
    "agents/sub-agent.yaml": { ...AGENT, agents: ["../.env"] },
  });
  project.sh("mkdir skill; ln -s ../.env skill/SKILL.md; ln -s ../sub/.env.local agents/link.md");
  const refused = (await project.odd(["validate", "--format", "json"])).json().diagnostics;
  expect(refused.map(({ file, code, severity }) => `${file} ${code} ${severity}`)).toEqual(
    ["base", "link", "prompt", "skill", "sub-agent"].map((name) => `agents/${name}.yaml secret-file error`),
  );
  expect((await project.odd(["validate"])).stdout).not.toContain(SECRET);
});

test(".env.example and a .env.* file that git tracks are not hidden, and can be read", async () => {
  const project = new Project({ "agents/a.yaml": prompt("../.env.test"), ".env.test": "A=1" });
  project.sh("git init -q; git add -A");
  project.write({ "agents/b.yaml": prompt("../.env.example"), ".env.example": "A=" });
  expect((await project.odd(["validate", "--strict"])).code).toBe(0);
});

test.each([
  ["run", "agents/a.yaml", "Hi."],
  ["batch", "agents/a.yaml", "rows.jsonl"],
  ["test", "agents/a.test.yaml"],
])("odd %s refuses the --env-file as a prompt", async (...args) => {
  const project = new Project({
    "keys.txt": `A=${SECRET}\n`,
    "rows.jsonl": '{"task":"Hi."}\n',
    "agents/a.yaml": prompt("../keys.txt"),
    "agents/a.test.yaml": {
      agent: "a.yaml",
      tests: [{ name: "t", task: "x", replies: [{ text: "x" }], expect: { status: "done" } }],
    },
  });
  const run = await project.odd([...args, "--env-file", "keys.txt"]);
  expect([run.code, run.stderr]).toEqual([2, expect.stringContaining("may hold secrets")]);
});

test("a test's workspace is copied without the file of variables, and without links to it", async () => {
  const files = { ".env": { exists: false }, link: { exists: false }, "sub/.env": { equals: "B=1" } };
  const project = new Project({
    "root/.env": `A=${SECRET}`,
    "root/sub/.env": "B=1",
    "agents/a.yaml": AGENT,
    "agents/a.test.yaml": {
      agent: "a.yaml",
      tests: [{ name: "t", task: "x", workspace: "../root", replies: [{ text: "x" }], expect: { files } }],
    },
  });
  project.sh('ln -s "$PWD/.env" link', "root");
  const run = await project.odd(["test", "../agents"], { cwd: "root" });
  expect([run.code, run.stdout]).toEqual([0, expect.stringContaining("1 passed")]);
});
