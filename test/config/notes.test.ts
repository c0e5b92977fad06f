import { expect, test } from "vitest";
import { getDiagnostics } from "../support/definitions.js";
import { Project } from "../support/project.js";

const checking = (run) => ({ "a.yaml": { provider: "echo", model: "m", checks: [run] } });

test.each([
  ["npm run lint\nnpm test\n", 1],
  [{ run: "cd app\nnpm test" }, 1],
  ["set -o pipefail\nlint | tee log\nnpm test", 1],
  ["# no set -e here\nlint\nnpm test", 1],
  ["set -e\nnpm run lint\nnpm test", 0],
  ["set -euo pipefail\nnpm run lint\nnpm test", 0],
  ["set -o errexit\nnpm run lint\nnpm test", 0],
  ["npm run lint &&\n  npm test", 0],
  ["npm test \\\n  --silent", 0],
  ["lint || exit 1\nnpm test", 0],
  ["# Comment.\nexport CI=1\nA=1\nnpm test", 0],
  ["python3 - <<'END'\nimport a\nimport b\nEND", 0],
  ["if test -f a; then\n  npm test\nfi", 0],
])("the check %j gets %i notes", async (run, notes) => {
  const findings = await getDiagnostics(checking(run));
  expect(findings.map(({ severity, code }) => `${severity} ${code}`)).toEqual(Array(notes).fill("note ignored-failure"));
});

test("a note shows in every format, and passes --strict", async () => {
  const project = new Project(checking("lint\ntest"));
  const validate = (format) => project.odd(["validate", "--strict", "--format", format, "a.yaml"]);
  const [pretty, json, github, sarif] = await Promise.all(["pretty", "json", "github", "sarif"].map(validate));
  expect([pretty.code, pretty.stdout]).toEqual([0, expect.stringMatching(/ note: only the last.*0 warnings, 1 note/s)]);
  expect(json.json()).toMatchObject({ ok: true, diagnostics: [{ severity: "note" }] });
  expect(github.stdout).toMatch(/^::notice file=a.yaml,/);
  expect(sarif.json().runs[0].results).toMatchObject([{ level: "note" }]);
});

test.each([
  ["pdf-forms", "Fills forms.", 0],
  ["PDF Forms", "Fills forms.", 1],
  ["other-name", "word ".repeat(300), 2],
])("a skill named %j in the folder pdf-forms is held to the Agent Skills format", async (name, description, notes) => {
  const findings = await getDiagnostics({
    "a.yaml": { provider: "echo", model: "m", skills: ["./pdf-forms"] },
    "pdf-forms/SKILL.md": `---\nname: ${name}\ndescription: ${description}\n---\nDo it.\n`,
  });
  expect(findings.map(({ severity, code }) => `${severity} ${code}`)).toEqual(Array(notes).fill("note nonstandard-skill"));
});

test.each([
  ["data/clean", ["skills/data"]],
  ["plugins/data/skills/clean", ["skills/plugins/data/skills"]],
  ["release/examples/clean", []],
  ["node_modules/clean", []],
])("a skill in %s gets a note that names the folder to list", async (folder, named) => {
  const skill = "---\ndescription: Does it.\n---\nDo it.\n";
  const findings = await getDiagnostics({
    "a.yaml": { provider: "echo", model: "m", skills: ["./skills"] },
    "skills/release/SKILL.md": skill,
    [`skills/${folder}/SKILL.md`]: skill,
  });
  const notes = named.map((name) => ({ severity: "note", code: "nested-skills", message: expect.stringContaining(`"${name}"`) }));
  expect(findings).toMatchObject(notes);
});
