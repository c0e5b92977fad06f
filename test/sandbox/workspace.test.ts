import fs from "node:fs";
import path from "node:path";
import fc from "fast-check";
import ignore from "ignore";
import { describe, expect, test } from "vitest";
import { HideRules } from "../../src/sandbox/files/hide-rules.js";
import { bareSpec, narrow, readablePaths, writablePaths } from "../../src/sandbox/spec.js";
import { isInside } from "../../src/util/files.js";
import { Project } from "../support/project.js";
import { toolsIn } from "../support/toolbox.js";

test("no path, through whatever links, reads or writes outside the root or a hidden file", async () => {
  const project = new Project({ "root/a/file": "open", "root/.env": "closed", "root-2/file": "closed", file: "closed" });
  const links = { up: "..", out: "../root-2", in: "a", env: ".env", loop: "loop", dangling: "../made", "a/back": ".." };
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, project.path("root", name));
  const { call } = toolsIn(project);
  const segment = fc.constantFrom("..", ".", "", "a", "file", "root", "root-2", ".env", "back", "new", ...Object.keys(links));
  const paths = fc.tuple(fc.constantFrom("./", "~/", `${project.folder}/`), fc.array(segment, { maxLength: 4 }));
  const outside = () => project.sh("find . -path ./root -prune -o -print | sort; cat file root-2/file root/.env");
  const before = outside();
  await fc.assert(
    fc.asyncProperty(paths, async ([start, segments]) => {
      const written = start + segments.join("/");
      expect((await call("read", { path: written })).content).not.toBe("closed");
      const { error } = await call("write", { path: written, content: "open" });
      if (!error) expect(await call("read", { path: written })).toMatchObject({ content: "open" });
    }),
    { numRuns: 1000 },
  );
  expect(outside()).toBe(before);
});

test("honest paths that look like escapes are taken", async () => {
  const project = new Project({ "root/..a/b..c": "open", "root/~x": "open" });
  project.sh("ln -s root door");
  const { call } = toolsIn(project);
  for (const written of ["..a/b..c", "~x", "../root/~x", project.path("root/~x"), project.path("door/~x")]) {
    expect(await call("read", { path: written }), written).toMatchObject({ content: "open" });
  }
});

test("a refusal names the key that would allow the thing", async () => {
  const project = new Project({ "data/a": "data", "cache/a": "", "root/a": "" });
  const { call } = toolsIn(project, { readOnly: true, read: [project.path("data")], write: [project.path("cache")] });
  const write = (written) => call("write", { path: written, content: "" });
  expect(await call("read", { path: "../data/a" })).toMatchObject({ content: "data" });
  expect(await write("../cache/b/c")).toMatchObject({ bytes: 0 });
  expect((await call("read", { path: "../agents" })).error).toContain("sandbox.read ");
  expect((await write("../data/a")).error).toContain("sandbox.write");
  expect((await write("a")).error).toContain("sandbox.read_only");
  expect((await write("../cache/.env")).error).toContain("sandbox.hide");
});

test("the agent's own files, the --env-file and the journals are out of reach", async () => {
  const project = new Project({ "agents/prompt.md": "Be brief.", "agents/guard.sh": "", "keys.txt": "A=1" });
  const agent = {
    sandbox: { root: ".." },
    system_prompt: { file: "prompt.md" },
    checks: ['sh "$ODD_AGENT_DIR/guard.sh"'],
  };
  const writes = ["agent.yaml", "prompt.md", "guard.sh"].map((name) => ["write", { path: `agents/${name}`, content: "" }]);
  const reads = [
    ["read", { path: "keys.txt" }],
    ["list", { path: "state/runs" }],
  ];
  const results = await project.calls([...writes, ...reads], agent, { args: ["Do it.", "--env-file", "keys.txt"] });
  expect(results.map(({ error }) => /defines this agent|is hidden/.exec(error)?.[0])).toEqual([
    ...writes.map(() => "defines this agent"),
    ...reads.map(() => "is hidden"),
  ]);
});

describe("hidden files", () => {
  async function hiddenAmong(names, hide, setup = "true") {
    const project = new Project(Object.fromEntries(names.map((name) => [`root/${name}`, "text"])));
    project.sh(setup, "root");
    const { call } = toolsIn(project, { hide });
    const results = await Promise.all(names.map((name) => call("read", { path: name })));
    return names.filter((_, index) => results[index].error?.includes("is hidden"));
  }

  test("are .env, and each .env.* that git does not track", async () => {
    const hidden = [".env", "app/.env", ".env.local", ".ENV.prod"];
    const names = [...hidden, ".env.example", ".env.test", "venv/.env/bin/python"];
    expect(await hiddenAmong(names, [[]], "git init -q; git add .env .env.test")).toEqual(hidden);
  });

  test("follow patterns, where ! shows again, but not what the caller hides", async () => {
    const names = ["keys/a", "keys/README", "b.pem", ".env"];
    expect(await hiddenAmong(names, [["keys/**", "!keys/README", "*.pem", "!.env"]])).toEqual(["keys/a", "b.pem"]);
    expect(await hiddenAmong(names, [["*.pem"], ["!*.pem", "!.env"]])).toEqual(["b.pem", ".env"]);
  });

  test("include other names of the same file", async () => {
    const names = ["hard", "target", "plain"];
    expect(await hiddenAmong(names, [[]], "ln hard .env; ln -s target .env.local")).toEqual(["hard", "target"]);
  });

  test("stay hidden from file tools after a command renames them", async () => {
    const { shell, call } = toolsIn(new Project({ "root/a/keys/k": "text", "root/.env": "text" }), { hide: [["/a/keys/"]] });
    expect(await shell("mv a b; mv .env plain")).toMatchObject({ exit_code: 0 });
    for (const name of ["b/keys/k", "plain"]) expect((await call("read", { path: name })).error).toContain("is hidden");
    expect(await call("search", { pattern: "text" })).toEqual({ matches: [] });
  });

  test("the quick test of a scan misses nothing that a pattern matches", () => {
    const unit = fc.constantFrom("a", "B", ".", "*", "**", "?", "/", "[ab]", "\\a", " ");
    const name = fc.string({ unit: fc.constantFrom("a", "b", "A.", " "), minLength: 1, maxLength: 2 });
    fc.assert(
      fc.property(
        fc.string({ unit, minLength: 1, maxLength: 4 }),
        fc.array(name, { minLength: 1, maxLength: 3 }),
        (pattern, names) => {
          const rules = new HideRules({ ...bareSpec("/r", "none"), hide: [[pattern]] }, () => false);
          const file = path.join("/r", ...names);
          if (ignore().add(pattern).ignores(names.join("/")))
            expect(rules.mayHide(path.dirname(file), path.basename(file))).toBe(true);
        },
      ),
      { numRuns: 2000 },
    );
  });
});

test("a sub-agent can read and write only where both it and its caller may", () => {
  const place = fc.constantFrom("/r", "/r/a", "/r/a/b", "/x", "/x/y", "/xy");
  const spec = fc
    .record({ readOnly: fc.boolean(), read: fc.array(place, { maxLength: 2 }), write: fc.array(place, { maxLength: 2 }) })
    .map((some) => ({ ...bareSpec("/r", "none"), ...some }));
  fc.assert(
    fc.property(spec, spec, place, (caller, asked, file) => {
      for (const listTrees of [readablePaths, writablePaths]) {
        const reaches = (each) => listTrees(each).some((tree) => isInside(file, tree));
        expect(reaches(narrow(caller, asked))).toBe(reaches(caller) && reaches(asked));
      }
    }),
  );
  expect(narrow(bareSpec("/r", "required"), bareSpec("/r", "none")).isolation).toBe("required");
});
