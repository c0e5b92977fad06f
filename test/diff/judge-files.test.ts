import { expect, test } from "vitest";
import { Project } from "../support/project.js";

const ECHO = { provider: "echo", model: "m" };
const JUDGE = {
  ...ECHO,
  inputs: { doc: { type: "file" } },
  output: { type: "object", properties: { score: { type: "number" } } },
};
const attaching = (doc) => ({
  "root/agents/a.eval.yaml": {
    agent: "./a.yaml",
    cases: [{ task: "Go." }],
    scores: { good: { agent: "./judge.yaml", task: "Grade.", inputs: { doc } } },
  },
});

test("a judge's file from outside widens, also if an expression gives its path", async () => {
  const project = new Project({
    private: "",
    "root/agents/a.yaml": ECHO,
    "root/agents/judge.yaml": JUDGE,
    ...attaching("a.yaml"),
  });
  project.sh("git init -q; git add -A; git commit -qm base", "root");
  project.write(attaching(`\${{ '${project.path("private")}' }}`));
  const { code, stdout, stderr } = await project.odd(["diff", "--base", "HEAD", "--check"], { cwd: "root" });
  expect([code, stdout], stderr).toEqual([1, expect.stringContaining("private")]);
});
