import fs from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { ISOLATED, toolsIn } from "../support/toolbox.js";

describe.skipIf(!has.bubblewrap)("a write beside the root", () => {
  test.each(["home/shop", "home/.config/editor"])("%s is reported to the model, and kept for the user", async (root) => {
    const project = new Project({ [`${root}/a`]: "", "tmp/a": "" });
    const commands = ["mkdir -p ~/.cache ../.tool", "echo work > ../report.md; ln -s /etc/passwd ../x"];
    const script = [...commands.map((command) => call("shell", { command })), "Done."];
    const sandbox = { ...ISOLATED, root: project.path(root) };
    const { requests, stderr } = await project.run(script, { sandbox }, { env: { TMPDIR: project.path("tmp") } });
    expect(requests.slice(1).map(({ results }) => results.at(-1).hint)).toEqual([
      undefined,
      expect.stringMatching(/^report\.md .*did not reach.*sandbox\.write/),
    ]);
    expect(stderr).toContain(project.path("tmp/odd-kept-"));
    expect(project.sh("cat tmp/odd-kept-*/*")).toBe("work\n");
    expect(project.sh("stat -c %a tmp/odd-kept-*")).toBe("700\n");
  });

  test("in /tmp is told apart from temporary files", async () => {
    const root = fs.mkdtempSync("/tmp/odd-beside-");
    onTestFinished(() => fs.rmSync(root, { recursive: true }));
    const project = new Project({ "tmp/a": "" });
    const { shell, call } = toolsIn(project, { ...ISOLATED, root }, { env: { TMPDIR: project.path("tmp") } });
    await shell("true");
    await call("write", { path: "$TMPDIR/note", content: "text" });
    expect(await shell("cat $TMPDIR/note; mktemp >&-; touch /tmp/log")).toMatchObject({ stdout: "text" });
    expect((await shell("mktemp")).hint).toBeUndefined();
    expect((await shell("mkdir ../out")).hint).toMatch(/^out in \/tmp did not reach/);
    await shell("(until test -e go; do sleep 0.01; done; touch /tmp/server.log; rm go) &");
    expect((await shell("touch go; while test -e go; do sleep 0.01; done")).hint).toBeUndefined();
    await shell("sleep 60 > /tmp/other.log &");
    expect((await shell("touch ../work")).hint).toMatch(/^work in/);
  });
});
