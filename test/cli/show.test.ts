import { expect, test } from "vitest";
import { call } from "../support/model.js";
import { KEY, Project } from "../support/project.js";

test("show prints a run, as text or as a page, without its secrets", async () => {
  const project = new Project({ "root/a.txt": `helo ${KEY}\n` });
  await project.run([call("edit", { path: "a.txt", old_text: "helo", new_text: "hello" }), "Fixed\x1b[2J."]);
  const [text, written, piped] = await Promise.all(
    [[], ["--html", "reports/run.html"], ["--html", "-"]].map((flags) => project.odd(["show", "last", ...flags])),
  );
  expect(text.stdout).toMatch(/› Do it\.\n\n● edit a\.txt\n.*\+hello \[redacted\]\n\nFixed\.\n\ndone · 2 turns/s);
  expect([written.code, written.stdout]).toEqual([0, ""]);
  const page = project.read("reports/run.html");
  expect(page).toContain("+hello [redacted]");
  expect(page).not.toContain(project.folder);
  expect(piped.stdout).toBe(`${page}\n`);

  const journal = project.read(project.journal());
  for (const file of ["reports", project.journal()]) {
    const refused = await project.odd(["show", "last", "--html", file]);
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining(file)]);
  }
  expect(project.read(project.journal())).toBe(journal);
});

test("show distinguishes a live run from one that was killed", async () => {
  const project = new Project();
  const { requests } = await project.agent([call("list"), { breaks: "hang" }]);
  const { child, done } = project.start(["run", "agents/agent.yaml", "Go."]);
  await expect.poll(() => requests.length, { timeout: 30_000 }).toBe(2);
  expect((await project.odd(["show", "last"])).stdout).toMatch(/running · 1 turn[^\n]*\n$/);
  child.kill("SIGKILL");
  await done;
  expect((await project.odd(["show", "last"])).stdout).toMatch(/interrupted · 1 turn.*To continue: odd resume/s);
});
