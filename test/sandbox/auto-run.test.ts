import { describe, expect, test } from "vitest";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { ISOLATED, toolsIn } from "../support/toolbox.js";

const EXISTING = [".vscode/settings.json", "pkg/.claude/settings.local.json", "inner/.git/hooks/pre-push", ".husky/pre-commit"];
const MISSING = [".vscode/tasks.json", ".mcp.json", "new/.cursor/mcp.json"];
const FREE = [".vscode/extensions.json", "node_modules/x/.vscode/settings.json", "src/hooks/pre-commit"];

/** The root is a package of a repository that uses Husky, and has another repository in it. */
function setUp(spec = {}) {
  const project = new Project(Object.fromEntries([...EXISTING, ...FREE].map((name) => [`root/${name}`, "kept\n"])));
  project.sh("git init -q; git config core.hooksPath root/.husky/_; git init -q root/inner");
  return { project, ...toolsIn(project, spec) };
}

/** Prints those of the files that could be written. */
const tryWriting = (files) => `for f in ${files.join(" ")}; do mkdir -p $(dirname $f); echo new >> $f && echo $f; done`;

test("file tools neither change nor create one, and the refusal names a pattern that works", async () => {
  const { call, project } = setUp();
  for (const path of [...EXISTING, ...MISSING]) {
    const [, pattern] = /"!(.*)" to sandbox.protect/.exec((await call("write", { path, content: "" })).error);
    const allowed = toolsIn(project, { exceptions: [{ patterns: [pattern], paths: [] }] });
    expect(await allowed.call("write", { path, content: "" })).toMatchObject({ path });
  }
  for (const path of FREE) expect(await call("write", { path, content: "" })).toMatchObject({ path });
});

describe.skipIf(!has.bubblewrap)("isolated commands", () => {
  test("cannot change those that exist, and are told why", async () => {
    const { out, shell } = setUp(ISOLATED);
    expect(await out(tryWriting([...EXISTING, "inner/.git/config", ...FREE]))).toBe(`${FREE.join("\n")}\n`);
    expect((await shell("echo > .vscode/settings.json")).hint).toContain('"!/.vscode/settings.json" to sandbox.protect');
  });

  test("change what an exception covers, even one hook of a folder", async () => {
    const exceptions = [{ patterns: ["/.husky/pre-commit", ".vscode/"], paths: [] }];
    const { out, project } = setUp({ ...ISOLATED, exceptions });
    const allowed = [".vscode/settings.json", ".husky/pre-commit", ".vscode/tasks.json"];
    await out(tryWriting([...allowed, ".husky/pre-push"]));
    for (const name of allowed) expect(project.read(`root/${name}`)).toContain("new");
    expect(project.exists("root/.husky/pre-push")).toBe(false);
  });

  test("have a new one set aside, also behind a link, in a new repository or after a move", async () => {
    const { out, project } = setUp(ISOLATED);
    const made = [...MISSING, "clone/.git/hooks/post-merge", "pkg/.claude/settings.local.json", "inner/.git/commondir"];
    await out(`git init -q clone; mv pkg moved; ${tryWriting(made)}; ln -s node_modules/x/.vscode .zed; chmod 555 new/.cursor`);
    for (const name of made) expect(project.sh(`test ! -e ${name}; cat ${name}.set-aside-*`, "root")).toBe("new\n");
    expect(project.sh("cat .zed.set-aside-*/settings.json moved/.claude/settings.local.json", "root")).toBe("kept\nkept\n");
    expect(await out("rm -rf clone && echo removed")).toBe("removed\n");
  });

  test("cannot leave one by a process in the background", async () => {
    const { out, project, sandbox } = setUp(ISOLATED);
    await out("setsid sh -c 'until [ -e go ]; do sleep 0.01; done; echo new > .mcp.json' > /dev/null 2>&1 &");
    project.write({ "root/go": "" });
    await expect.poll(() => project.exists("root/.mcp.json")).toBe(true);
    await sandbox.close();
    expect(project.sh("test ! -e .mcp.json; cat .mcp.json.set-aside-*", "root")).toBe("new\n");
  });

  test.each([".vscode/tasks.json", ".git/hooks/pre-commit"])(
    "cannot change %s while it is out of the scan's sight",
    async (name) => {
      const project = new Project({ [`root/a/${name}`]: "old\n", "root/node_modules/x": "" });
      const { out } = toolsIn(project, ISOLATED);
      await out("mv a node_modules/a");
      await out(`echo new > node_modules/a/${name}; mv node_modules/a a`);
      expect(project.sh(`cat a/${name} 2>&- || true`, "root")).not.toContain("new");
    },
  );

  test("have one set aside at once, however many folders there are", async () => {
    const { out, project } = setUp(ISOLATED);
    project.sh("mkdir -p $(seq 1000) a/b/c", "root");
    await out("echo new > a/b/c/.mcp.json");
    expect(project.sh("cat a/b/c/.mcp.json.set-aside-*", "root")).toBe("new\n");
  });

  test("leave alone what the user saves, and cannot change it", async () => {
    const { out, project } = setUp(ISOLATED);
    await out("true");
    project.sh("echo mine > .mcp.json; echo mine > new; mv new .vscode/settings.json", "root");
    expect(await out(`${tryWriting([".mcp.json", ".vscode/settings.json"])}; cat .mcp.json .vscode/settings.json`)).toBe(
      "mine\nmine\n",
    );
  });

  test("the model and the user are told, and a path in write lifts the guard", async () => {
    const project = new Project();
    const script = [call("shell", { command: tryWriting([".mcp.json", ".vscode/tasks.json"]) }), "Done."];
    const { stderr, requests } = await project.run(script, { sandbox: { ...ISOLATED, write: ["../root/.vscode"] } });
    for (const told of [stderr, JSON.stringify(requests[1].results)]) expect(told).toContain(".mcp.json was set aside");
    expect(project.read("root/.vscode/tasks.json")).toBe("new\n");
  });

  test("odd's other files beside the agent are guarded, with what they name", async () => {
    const other = {
      extends: "../base.yaml",
      system_prompt: { file: "p.md" },
      mcp: { s: { command: "node", args: ["../s.js"] } },
    };
    const project = new Project({
      "agents/other.yaml": other,
      "agents/p.md": "",
      "agents/data.yaml": { rows: [] },
      "base.yaml": { checks: ['sh "$ODD_FILE_DIR/check.sh"'] },
      "check.sh": "",
      "s.js": "",
      "src.js": "kept",
    });
    const guarded = ["agents/other.yaml", "agents/p.md", "base.yaml", "check.sh", "s.js"];
    const [written, refused] = await project.calls(
      [
        ["shell", { command: `${tryWriting([...guarded, "agents/notes.md"])}; echo 'extends: ../src.js' > agents/new.yaml` }],
        ["write", { path: "agents/data.yaml", content: "provider: echo\n" }],
      ],
      { sandbox: { ...ISOLATED, root: ".." } },
    );
    expect([written.stdout, refused.error]).toEqual(["agents/notes.md\n", expect.stringContaining("sandbox.protect")]);
    expect([project.exists("agents/new.yaml"), project.read("src.js")]).toEqual([false, "kept"]);
  });
});

test("odd explain lists what lifts the default guards", async () => {
  const project = new Project();
  await project.agent([], { sandbox: { hide: ["!.netrc"], protect: ["!.mcp.json"], write: ["../root/.vscode", "../root/src"] } });
  const { stdout } = await project.odd(["explain", "agents/agent.yaml"]);
  expect(stdout).toMatch(/secret files, except \.netrc\n.*other programs run, except \.mcp\.json, \S*\.vscode\n/);
});
