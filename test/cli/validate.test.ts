import { expect, test } from "vitest";
import { HEAD } from "../support/definitions.js";
import { Project } from "../support/project.js";

test("it takes the YAML files below agents/, but for those that are not agents", async () => {
  const others = [".hidden/a", "node_modules/a", "fixtures/a", "__recordings__/a", "skills/s/a", "._a"];
  const project = new Project({
    ...Object.fromEntries(others.map((name) => [`agents/${name}.yaml`, "not: an agent"])),
    "agents/skills/s/SKILL.md": "",
    "agents/mon équipe/B.YML": HEAD,
    "agents/a.yaml": `${HEAD}tols: []\n`,
  });
  const run = await project.odd(["validate", "--format", "json"]);
  const diagnostic = { file: "agents/a.yaml", line: 3, column: 1, severity: "error", code: "unknown-key" };
  expect(run.code).toBe(1);
  expect(run.json()).toEqual({
    ok: false,
    files: ["agents/a.yaml", "agents/mon équipe/B.YML"],
    diagnostics: [{ ...diagnostic, message: 'unknown key "tols"', hint: 'did you mean "tools"?' }],
  });
});

test("a warning fails only under --strict, and nothing to check is exit 2", async () => {
  const project = new Project({ "a.yaml": `${HEAD}tools: [fetch]\n` });
  const runs = await Promise.all([["a.yaml"], ["a.yaml", "--strict"], []].map((args) => project.odd(["validate", ...args])));
  expect(runs.map(({ code }) => code)).toEqual([0, 1, 2]);
  expect(runs[0].stdout).toMatch(/^a\.yaml:3:9 warning: [\s\S]*1 file checked: 0 errors, 1 warning\n$/);
});

test("text from a file cannot become a workflow command or a control sequence", async () => {
  const project = new Project({ "agents/a, b.yaml": `${HEAD}"x\\n::error::\\e[2J": 1\n` });
  const [github, sarif, pretty] = await Promise.all(
    ["github", "sarif", "pretty"].map((form) => project.odd(["validate", "--format", form])),
  );
  expect(github.stdout.match(/^::.*?::/gm)).toEqual(["::error file=agents/a%2C b.yaml,line=3,col=1,title=odd unknown-key::"]);
  expect(github.stdout + pretty.stdout).not.toContain("\x1b");
  expect(sarif.json().runs[0].results).toMatchObject([
    {
      level: "error",
      locations: [{ physicalLocation: { artifactLocation: { uri: "agents/a%2C%20b.yaml" }, region: { startLine: 3 } } }],
    },
  ]);
});
