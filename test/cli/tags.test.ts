import { expect, test } from "vitest";
import { readProject } from "../../src/sandbox/git/head.js";
import { BatchProject, DOLLAR, PRICED, tasks } from "../support/batch.js";
import { call } from "../support/model.js";
import { Project } from "../support/project.js";

test("the project and the commit are read as git has them, without credentials", () => {
  const project = new Project();
  expect(readProject(project.path("root"))).toEqual({ project: project.path("root") });
  const commit = project.sh("git init -q; git commit -qm a --allow-empty; git worktree add -q home/w; git rev-parse HEAD").trim();
  expect(readProject(project.path("root"))).toEqual({ project: project.folder, commit });
  for (const url of [
    "https://me:p%40ss@example.com/acme/shop.git",
    "git@example.com:acme/shop",
    "ssh://git@example.com:22/acme/shop/",
  ]) {
    project.sh(`git config remote.origin.url ${url}; git pack-refs --all`);
    expect(readProject(project.path("home/w"))).toEqual({ project: "example.com/acme/shop", commit });
  }
});

test("runs are found and summed by tag and kind, and a copied run counts once, as far as it got", async () => {
  const project = new BatchProject({ "rows.jsonl": tasks(1) });
  await project.run(() => DOLLAR, PRICED, { args: ["Go.", "--tag", "team=a=b"] });
  project.sh("cp -a state/runs artifact");
  await project.odd(["resume", "last", "More.", "--tag", "ticket=007"]);
  await project.batch();
  const read = async (...args) =>
    (await project.odd([...args, "--home", "artifact", "--home", "state", "--format", "json"])).json();
  expect(await read("runs", "--tag", "team=a=b")).toMatchObject([
    { tags: { team: "a=b", ticket: "007" }, project: project.folder },
  ]);
  expect((await read("runs")).map(({ kind }) => kind)).toEqual(["batch", "run"]);
  expect(await read("cost", "--by", "tag:team")).toMatchObject([
    { key: "a=b", runs: 1, cost: 2 },
    { key: "", cost: 1 },
  ]);
  expect((await project.odd(["cost", "--by", "kind", "--home", "artifact"])).stdout).toMatch(/^run +1 .*\$1/m);
  expect((await project.odd(["cost", "--home", "missing"])).code).toBe(2);
});

test("odd runs says why a run stopped, and odd show prints it as JSON", async () => {
  const project = new Project();
  await project.run(() => call("list", {}), { limits: { turns: 1 } });
  await project.run([call("shell", { command: "git status" })], { permissions: { ask: ["shell"] } });
  expect((await project.odd(["runs"])).stdout).toMatch(/waits for: shell git status\n.*Stopped at the limit of 1 turn/);
  const { result, events } = (await project.odd(["show", "last", "--format", "json"])).json();
  expect([result.status, events[0].type, events.at(-1).type]).toEqual(["waiting", "run.started", "run.ended"]);
});

test("odd runs shows no cost for a run that has called no model, and an unknown one where there is no price", async () => {
  const project = new Project({ "ask.yaml": { steps: [{ approve: "Go on?" }] } });
  await project.odd(["run", "ask.yaml"]);
  await project.run(["Done."]);
  expect((await project.odd(["runs"])).stdout).toMatch(/done +1 +\? .*\n.*waiting +0 +\$0\.00 /);
});
