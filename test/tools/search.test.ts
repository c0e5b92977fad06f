import { describe, expect, test } from "vitest";
import { Project } from "../support/project.js";
import { SECRET, toolsIn } from "../support/toolbox.js";

const NAMES = ["a.ts", "src/b.ts", "src/c.js", "src/deep/d.ts", ".github/e.yml", "dist/f.ts", "src/g.gen.ts", "src/deep/x.tmp"];
const TREE = {
  ...Object.fromEntries([...NAMES, ".env", "keys/k.ts"].map((name) => [`root/${name}`, "needle\n"])),
  "root/.gitignore": "dist/\n*.gen.ts\n",
  "root/src/.gitignore": "*.tmp\n",
  "outside/o.ts": "needle\n",
};

describe.each([
  ["in a repository", "git init -q"],
  ["without one", "true"],
])("%s", (_, setup) => {
  test("find and search agree on globs, and skip what is ignored, hidden or outside", async () => {
    const project = new Project(TREE);
    project.sh(`${setup}; ln -s ../outside out; ln -s .env env.ts`, "root");
    const { call } = toolsIn(project, { hide: [["keys/"]] });
    for (const [glob, path, files] of [
      ["*.ts", ".", ["a.ts", "src/b.ts", "src/deep/d.ts"]],
      ["**/*.{js,yml}", ".", [".github/e.yml", "src/c.js"]],
      ["./src/*.ts", ".", ["src/b.ts"]],
      ["deep/**", "src", ["src/deep/d.ts"]],
      ["*.{ts,tmp}", "src/deep", ["src/deep/d.ts"]],
      ["src/*.ts", "src", ["src/b.ts"]],
      ["{a.ts,src/c.js}", ".", ["a.ts", "src/c.js"]],
      ["[ab].ts", ".", ["a.ts", "src/b.ts"]],
      [".env", ".", []],
    ]) {
      expect(await call("find", { pattern: glob, path }), glob).toEqual({ files });
      const matches = files.map((file) => ({ path: file, line: 1, text: "needle" }));
      expect(await call("search", { pattern: "ne+dle", glob, path }), glob).toEqual({ matches });
    }
  });
});

test("without a repository, a .gitignore above the root does not count", async () => {
  const { call } = toolsIn(new Project({ ...TREE, ".gitignore": "*.ts\n" }));
  expect(await call("find", { pattern: "*.ts", path: "src" })).toEqual({ files: ["src/b.ts", "src/deep/d.ts"] });
});

test("search takes flags as text, CRLF, look-around and odd file names", async () => {
  const { call } = toolsIn(new Project({ "root/-a:1:\nb": "x\r\n--force\r\n" }));
  const matches = [{ path: "-a:1:\nb", line: 2, text: "--force" }];
  for (const pattern of ["--force$", "(?<=--)force"]) expect(await call("search", { pattern })).toEqual({ matches });
});

test("a file that turns out to be binary does not swallow the next match", async () => {
  const { call } = toolsIn(new Project({ "root/a.bin": `hit\n${"x\n".repeat(100_000)}\0hit\n`, "root/b.txt": "hit\n" }));
  expect((await call("search", { pattern: "hit" })).matches.map(({ path }) => path)).toEqual(["a.bin", "b.txt"]);
});

test("long lines and long lists are cut, after secrets are taken out", async () => {
  const project = new Project({ "root/long": `${"x".repeat(290)}${SECRET} and more\n`, "root/many": "hit\n".repeat(500) });
  project.sh("touch $(seq 1001)", "root");
  const { call } = toolsIn(project);
  expect((await call("search", { pattern: "xxx" })).matches[0].text).toBe(`${"x".repeat(290)}[redacted]…`);
  expect(await call("search", { pattern: "hit" })).toMatchObject({ matches: { length: 200 }, truncated: true });
  expect(await call("find", { pattern: "*" })).toMatchObject({ files: { length: 1000 }, truncated: true });
});

test("a bad pattern, a bad path and a timeout each say what to fix", async () => {
  const project = new Project(TREE);
  const { call } = toolsIn(project);
  expect((await call("search", { pattern: "(" })).error).toMatch(/^regex parse error.*unclosed group$/s);
  expect((await call("search", { pattern: "a\nb" })).error).toContain("one line");
  expect((await call("search", { pattern: "a", path: "nowhere" })).error).toBe("There is no file or folder nowhere.");
  expect((await call("find", { pattern: "*", path: "../outside" })).error).toContain("sandbox.read");
  project.write({ "root/slow": `${"a".repeat(40)}!b\n`.repeat(5000) });
  const hurried = toolsIn(project, {}, { timeoutMs: 20 });
  expect((await hurried.call("search", { pattern: "^(?=a)(a|aa){1,16}b" })).error).toContain("sandbox.timeout");
});

test("a glob is read as it was meant, and a pattern that spans lines is not just missed", async () => {
  const { call } = toolsIn(new Project({ "root/app/(shop)/page.tsx": "a\nb\n", "root/lib/page.tsx": "" }));
  for (const pattern of ["app/(shop)/*", "app/\\(shop\\)/*", "app/", "/app/**", "@(app|src)/**", "(app|src)/**"])
    expect(await call("find", { pattern }), pattern).toEqual({ files: ["app/(shop)/page.tsx"] });
  expect(await call("search", { pattern: "a\\nb" })).toEqual({ matches: [], hint: expect.stringContaining("one line") });
  expect(await call("search", { pattern: "a\\\\nb" })).toEqual({ matches: [] });
});

test("files_only ranks the files that may be read, and a cut result counts them", async () => {
  const many = Object.fromEntries(Array.from({ length: 250 }, (_, n) => [`root/a${n}.md`, "deploy\n"]));
  const project = new Project({ ...many, "root/z.md": "deploy\n".repeat(3), "root/private.md": "deploy\n".repeat(9) });
  const { call } = toolsIn(project, { hide: [["private.md"]] });
  const ranked = await call("search", { pattern: "deploy", files_only: true });
  expect(ranked.files.slice(0, 2)).toEqual([
    { path: "z.md", count: 3 },
    { path: "a0.md", count: 1 },
  ]);
  for (const result of [ranked, await call("search", { pattern: "deploy" })])
    expect(result).toMatchObject({ truncated: true, hint: expect.stringContaining("251 files") });
  expect(await call("search", { pattern: "deploy", path: "z.md", files_only: true })).toEqual({
    files: [{ path: "z.md", count: 3 }],
  });
});

test("an empty result says so if the glob points into an ignored folder", async () => {
  const { call } = toolsIn(
    new Project({ "root/.gitignore": "dist\n", "root/dist/lib/a.js": "needle\n", "root/src/a.js": "hay\n" }),
  );
  const hint = expect.stringMatching(/^dist.* is ignored.*give it as path/);
  for (const glob of ["dist/**", "dist/", "**/dist/**/*.js", "dist/lib/*.js"]) {
    expect(await call("search", { pattern: "needle", glob })).toEqual({ matches: [], hint });
    expect(await call("search", { pattern: "needle", glob, files_only: true })).toEqual({ files: [], hint });
    expect(await call("find", { pattern: glob })).toEqual({ files: [], hint });
  }
  for (const glob of ["src/**", "*.js", "missing/**"])
    expect(await call("search", { pattern: "needle", glob })).toEqual({ matches: [] });
  expect((await call("search", { pattern: "needle", path: "dist" })).matches).toHaveLength(1);
});

test("the hint finds an ignored folder at any depth, and names nothing that is hidden", async () => {
  const files = { "root/.gitignore": "dist\n", "root/apps/a/dist/a.js": "", "root/apps/a/b.js": "", "root/keys/dist/k.pem": "" };
  const { call } = toolsIn(new Project(files), { hide: [["keys/"]] });
  for (const pattern of ["**/dist/*.js", "apps/*/dist/**", "{apps,libs}/a/dist/"])
    expect((await call("find", { pattern })).hint).toMatch(/^apps\/a\/dist is ignored/);
  expect(await call("find", { pattern: "**/dist/*.pem" })).toEqual({ files: [] });
});
