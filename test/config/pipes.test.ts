import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { getDiagnostics } from "../support/definitions.js";

const AGENT = { provider: "echo", model: "m" };
const diagnose = (script) => getDiagnostics({ "a.yaml": { ...AGENT, checks: [script] } });

test.each([
  ["if a | grep -q x; then b; fi", "a | grep x >/dev/null"],
  ["if b; then c; elif a | LC_ALL=C /bin/grep -Eqi 'x y'; then b; fi", "a | LC_ALL=C /bin/grep -Ei 'x y' >/dev/null"],
  ["if a | timeout 5 grep -q x; then b; fi", "a | timeout 5 grep x >/dev/null"],
  ["if a | /usr/bin/env -i grep -q x; then b; fi", "a | /usr/bin/env -i grep x >/dev/null"],
  ["if a | env -u A command rg --quiet x; then b; fi", "a | env -u A command rg x >/dev/null"],
  ["if a | timeout -s KILL 5 grep -q x; then b; fi", "a | timeout -s KILL 5 grep x >/dev/null"],
  ["if a | { grep -q x; }; then b; fi", "{ grep -q x; } < <(a)"],
  ["if a | (sort b >c; grep -qf c); then b; fi", "(sort b >c; grep -qf c) < <(a)"],
  ["if a | { ! grep -q x; } 2>&1; then b; fi", "{ ! grep -q x; } 2>&1 < <(a)"],
  ["if a | (cd b && grep -q x && c); then b; fi", "(cd b && grep -q x && c) < <(a)"],
  ["a | if grep -q x; then b; fi || b", "if grep -q x; then b; fi < <(a)"],
  ["has() { grep -q x; }\nif a | has; then b; fi", "has < <(a)"],
  ["while b && a | egrep x --quiet; do b; done", "a | egrep x >/dev/null"],
  ["until (a | b | grep -m 1 x); do b; done", "grep -m 1 x < <(a | b)"],
  ["! a |& head -1 | b", "head -1 < <(a 2>&1) | b"],
  ["a | grep -qm1 x && exit 1", "grep -qm1 x < <(a)"],
  ["v=$(a | head -1) || exit", "head -1 < <(a)"],
  ["v=`a | head -1` || exit", "head -1 < <(a)"],
  ['echo "$(a | grep -q x && echo yes)"', "a | grep x >/dev/null"],
  ["has() { a | grep -q x; }\nif has; then exit 1; fi", "a | grep x >/dev/null"],
  ["for v in 1; do case $v in 1) a | grep --max-count=1 x || b;; esac; done", "grep --max-count=1 x < <(a)"],
])("%j is an error that shows the rewrite", async (script, rewrite) => {
  expect(await diagnose(script)).toMatchObject([{ severity: "error", code: "unsafe-pipe", hint: `write: ${rewrite}` }]);
});

test.each([
  "a | grep -q x",
  "b && a | head",
  "if a | { head -1; sort; }; then b; fi",
  "if a | while read -r file; do grep -q x $file; done; then b; fi",
  "loop() { loop; }\nif a | loop; then head file; fi",
  "if b; then a | head; fi",
  "if grep -q x file | b; then b; fi",
  "if a | grep -e -q -equal -- -m; then b; fi",
  'if [ -n "$(a | head -1)" ] && [[ $(a | head -1) ]]; then b; fi',
  "echo 'if a | grep -q x' || b # a | head && b",
  "cat <<'END'\nif a | grep -q x; then b; fi\nEND",
  "if a | grep x >/dev/null && head -1 < <(a); then b; fi",
])("%j is valid", async (script) => expect(await diagnose(script)).toEqual([]));

test.each(["grep -q 7", "grep -m 1 7", "head -1", "{ cd . && grep -q 7; }"])(
  "the rewrite of a pipe into %s holds where the pipe does not",
  async (reader) => {
    const pipe = `seq 1000000 | ${reader}`;
    const [{ hint }] = await diagnose(`${pipe} || exit`);
    const decide = (condition) =>
      execFileSync("bash", ["-eo", "pipefail", "-c", `{ ${condition}; } >/dev/null && echo yes || echo no`]);
    expect([pipe, hint.replace("write: ", "")].map(decide).join("")).toBe("no\nyes\n");
  },
);

const run = "! a | grep -q x";
test.each([
  ["a.yaml", { ...AGENT, hooks: { before_tool: [{ run }] } }],
  ["a.yaml", { ...AGENT, tools: [{ name: "t", description: "d", run }] }],
  ["a.yaml", { steps: [{ steps: [{ run }] }] }],
  ["a.eval.yaml", { agent: "./a.yaml", cases: [{ task: "a" }], scores: { right: { run } } }],
  [
    "a.test.yaml",
    { agent: "./a.yaml", tests: [{ name: "a", task: "a", replies: [{ text: "a" }], setup: [run], expect: { run: ["true"] } }] },
  ],
  ["a.test.yaml", { agent: "./a.yaml", tests: [{ name: "a", task: "a", replies: [{ text: "a" }], expect: { run: [run] } }] }],
])("the scripts of %s are checked (%#)", async (file, content) => {
  expect(await getDiagnostics({ "a.yaml": AGENT, [file]: content }, [file])).toMatchObject([{ code: "unsafe-pipe" }]);
});
