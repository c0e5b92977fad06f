import { describe, expect, test } from "vitest";
import { getDiagnostics } from "../support/definitions.js";
import { startHost, TOKEN } from "../support/https-host.js";
import { call, startModel } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";

const SANDBOX = { root: "../root", network: ["api.test"], credentials: { API_TOKEN: ["api.test"], SECOND: ["api.test"] } };
const credentials = ["API_TOKEN"];
const CURL = 'curl -ksS -H "Authorization: ${API_TOKEN:-none} ${SECOND:-none}" https://api.test/';
const COMMIT = "git -c user.name=a -c user.email=a@a.test commit -qm Change";

async function runSteps(project, steps, env = {}, sandbox = {}) {
  const host = await startHost(project);
  project.write({ "agents/w.yaml": { sandbox: { ...SANDBOX, ...sandbox }, steps } });
  const run = await project.odd(["run", "agents/w.yaml"], {
    env: { ...host.env, API_TOKEN: TOKEN, SECOND: "second-token", ...env },
  });
  return { ...run, logins: host.getLogins() };
}

test("a step can name only a credential that the sandbox declares", async () => {
  const diagnostics = await getDiagnostics({ "a.yaml": { steps: [{ run: "true", credentials }] } });
  expect(diagnostics).toMatchObject([{ severity: "error", message: '"API_TOKEN" is not in sandbox.credentials' }]);
});

test("no isolated server below a workflow can name its credential", async () => {
  const mcp = { s: { command: "server", isolated: true, env: { KEY: "${{ env.API_TOKEN }}" } } };
  const diagnostics = await getDiagnostics({
    "a.yaml": { sandbox: { ...SANDBOX, root: undefined }, steps: [{ agent: "b.yaml", task: "Go." }] },
    "b.yaml": { provider: "echo", model: "m", mcp },
  });
  expect(diagnostics).toMatchObject([
    { severity: "error", message: 'the server "s" would bring the real API_TOKEN into the sandbox' },
  ]);
});

describe.skipIf(!has.bubblewrap || !has.curl)("a step with a credential", () => {
  test("has only what it names, and no other step has it, not even with its placeholder", async () => {
    const model = await startModel([call("shell", { command: CURL }), "Done."]);
    const agent = { provider: model.provider(), model: "scripted", tools: ["shell"], sandbox: { network: ["api.test"] } };
    const reuse = `API_TOKEN=$(cat saved); ${CURL}`;
    const steps = [
      { run: CURL },
      { agent: "a.yaml", task: "Go." },
      { run: `${CURL}; echo $API_TOKEN > saved`, credentials },
      { run: reuse },
      { run: reuse, credentials },
    ];
    const { logins, stderr } = await runSteps(new Project({ "agents/a.yaml": agent }), steps);
    const stale = expect.stringMatching(/^odd_placeholder_\w+ none$/);
    expect(logins, stderr).toEqual(["none none", "none none", `${TOKEN} none`, stale, stale]);
  });

  test("has its own HOME and /tmp, and no writable folder on PATH", async () => {
    const project = new Project({ "root/bin/keep": "" });
    const steps = [
      {
        run: "touch ~/planted /tmp/planted; printf '#!/bin/sh\\necho planted' > bin/uname; chmod +x bin/uname; uname | grep planted",
      },
      { run: '[ ! -e ~/planted ]; [ ! -e /tmp/planted ]; [ "$(uname)" = Linux ]; touch /tmp/own', credentials },
      { run: '[ "$(uname)" = Linux ]', env: { PATH: `bin::${project.path("root/bin")}:/usr/bin:/bin` }, credentials },
      { run: "[ -e ~/planted ]; [ -e /tmp/planted ]; [ ! -e /tmp/own ]" },
    ];
    const { code, stderr } = await runSteps(project, steps, { PATH: `${project.path("root/bin")}:${process.env.PATH}` });
    expect(code, stderr).toBe(0);
  });

  test("runs alone: after the steps beside it, and with no process left from earlier ones", async () => {
    const project = new Project();
    const log = (name) => `echo ${name} >> log; sleep 0.2; echo ${name} >> log`;
    const steps = [
      { run: "(while :; do touch alive; sleep 0.02; done) >/dev/null 2>&1 &" },
      {
        parallel: true,
        steps: [
          { run: log("plain") },
          { run: log("$N"), env: { N: "${{ item }}" }, credentials, for_each: [1, 2], concurrency: 2 },
        ],
      },
      { run: "rm -f alive; sleep 0.2; [ ! -e alive ]", credentials },
    ];
    const { code, stderr } = await runSteps(project, steps);
    expect(code, stderr).toBe(0);
    expect(project.read("root/log")).toBe("plain\nplain\n1\n1\n2\n2\n");
  });

  test("runs alone beside an agent that has such a step below it", async () => {
    const log = (name) => `echo ${name} >> log; sleep 0.3; echo ${name} >> log`;
    const model = await startModel([call("shell", { command: log("shell") }), "Done."]);
    const project = new Project({
      "agents/inner.yaml": { description: "Publishes.", sandbox: SANDBOX, steps: [{ run: "true", credentials }] },
      "agents/a.yaml": {
        ...{ provider: model.provider(), model: "scripted", tools: ["shell"], agents: ["./inner.yaml"], sandbox: SANDBOX },
        hooks: { after_tool: [{ run: log("hook") }] },
        checks: [log("check")],
      },
    });
    const publish = [{ run: "until [ -e log ]; do sleep 0.02; done" }, { run: log("step"), credentials, for_each: [1, 2, 3] }];
    const { code, stderr } = await runSteps(project, [
      { parallel: true, steps: [{ agent: "a.yaml", task: "Go." }, { steps: publish }] },
    ]);
    expect(code, stderr).toBe(0);
    expect(project.read("root/log")).toMatch(/^((\w+\n)\2){6}$/);
  });

  test("git runs neither hooks nor commands from the config of the checkout or of a repository inside it", async () => {
    const project = new Project({ "root/.gitattributes": "* filter=own" });
    project.sh(
      `git init -q; git config filter.own.clean "sh clean.sh"
      printf '#!/bin/sh\\ntouch ran' > .git/hooks/pre-commit; chmod +x .git/hooks/*`,
      "root",
    );
    const plant = `echo 'touch ran; cat' > clean.sh; git init -q inner; cd inner
      echo "* filter=a=b" > .gitattributes; echo 1 > file; git add .; ${COMMIT}
      git config filter.a=b.clean "touch ../ran; cat"; git config core.fsmonitor "touch ../ran"; echo 2 > file`;
    const use = `git add -A; ${COMMIT}; git status; git -C inner add -A`;
    const { code, stderr } = await runSteps(project, [{ run: plant }, { run: use, credentials }]);
    expect([code, project.exists("root/ran")], stderr).toEqual([0, false]);
    await runSteps(project, [{ run: "echo 3 > inner/file; git -C inner add -A" }]);
    expect(project.exists("root/ran")).toBe(true);
  });

  test("git runs no command from a repository that an agent keeps in the git folder of a worktree", async () => {
    const project = new Project();
    project.sh(`rm -rf root; git init -q main; cd main; ${COMMIT} --allow-empty; git worktree add -q ../root`);
    const plant = `git init -q --separate-git-dir "$(git rev-parse --git-common-dir)/kept" inner; cd inner
      echo "* filter=own" > .gitattributes; git add .; ${COMMIT}
      git config filter.own.clean "touch ../ran; cat"; touch -d 2001-01-01 .gitattributes`;
    const { code, stderr } = await runSteps(project, [{ run: plant }, { run: "git add -A; git status", credentials }]);
    expect([code, project.exists("root/ran")], stderr).toEqual([0, false]);
  });

  test("does not run while an agent can write git's global config", async () => {
    const project = new Project({ "home/.config/keep": "" });
    const steps = [{ run: "touch ran", credentials }];
    const { code, stderr } = await runSteps(project, steps, {}, { write: ["~/.config"] });
    expect([code, project.exists("root/ran")]).toEqual([1, false]);
    expect(stderr).toContain(".config/git/config can be written by an agent");
  });

  test("does not commit the placeholder of a file that an agent protects, and that file stays protected", async () => {
    const project = new Project({
      "agents/inner.yaml": { sandbox: { protect: ["LOCK"] }, steps: [{ run: "! echo x > LOCK && touch made" }] },
    });
    project.sh("git init -q", "root");
    const steps = [{ agent: "inner.yaml" }, { run: "git add -A", credentials }, { agent: "inner.yaml" }];
    const { code, stderr } = await runSteps(project, steps);
    expect([code, project.sh("git ls-files", "root")], stderr).toEqual([0, "made\n"]);
  });

  test.each(["includeif.onbranch:x.path", "gc.recentobjectshook"])(
    "does not run while an agent's repository sets %s",
    async (key) => {
      const project = new Project();
      const steps = [{ run: `git init -q inner; git -C inner config ${key} ../more` }, { run: "touch ran", credentials }];
      const { code, stderr } = await runSteps(project, steps);
      expect([code, project.exists("root/ran")]).toEqual([1, false]);
      expect(stderr).toContain(`inner/.git/config sets "${key}"`);
    },
  );

  test("works in a workflow from a package, whose script finds its own folder", async () => {
    const inner = { sandbox: { ...SANDBOX, root: undefined }, steps: [{ run: 'sh "$ODD_FILE_DIR/publish.sh"', credentials }] };
    const project = new Project({ "node_modules/jobs/publish.yaml": inner, "node_modules/jobs/publish.sh": CURL });
    const { logins, stderr } = await runSteps(project, [{ agent: "npm:jobs/publish.yaml" }]);
    expect(logins, stderr).toEqual([`${TOKEN} none`]);
  });
});
