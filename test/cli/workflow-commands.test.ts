import { expect, test } from "vitest";
import { Project } from "../support/project.js";

const TEXT = "a\n::error::one\n \t::add-mask::two\nb ##[error]three";
const COMMAND = /^\s*::\w|##\[/m;

test.each(["text", "junit", "json"])("the %s report of odd test holds no workflow command", async (format) => {
  const project = new Project({
    "agents/a.yaml": { provider: "echo", model: "m" },
    "agents/a.test.yaml": {
      agent: "a.yaml",
      tests: [{ name: "##[error]name", task: "x", replies: [{ text: TEXT }], expect: { text: { equals: "b" } } }],
    },
  });
  const run = await project.odd(["test", "--verbose", "--format", format]);
  expect([run.code, run.stdout]).toEqual([1, expect.stringContaining("three")]);
  expect(run.stdout + run.stderr).not.toMatch(COMMAND);
  if (format === "json") expect(run.json().tests[0].name).toBe("##[error]name");
});

test("an answer is escaped only in GitHub Actions", async () => {
  const project = new Project();
  expect((await project.run([TEXT])).stdout).toBe(`${TEXT}\n`);
  const inActions = await project.run([TEXT], {}, { env: { GITHUB_ACTIONS: "true" } });
  expect(inActions.stdout).toBe("a\n\\::error::one\n \t\\::add-mask::two\nb ##\\[error]three\n");
});

test.each([["validate"], ["explain", "agents/a.yaml"], ["diff", "old.yaml", "agents/a.yaml"]])(
  "odd %s prints no workflow command from a file",
  async (...args) => {
    const agent = { provider: "echo", model: "m" };
    const project = new Project({
      "old.yaml": agent,
      "agents/a.yaml": { ...agent, system_prompt: TEXT, checks: [TEXT] },
      "agents/b.yaml": { ...agent, "##[error]three": 1 },
    });
    const { stdout } = await project.odd(args);
    expect(stdout).toContain("three");
    expect(stdout).not.toMatch(COMMAND);
  },
);
