import fs from "node:fs";
import { expect, test } from "vitest";
import { completeMention, readMentions } from "../../src/runtime/attachments/mentions.js";
import { createRuntimeContext } from "../../src/runtime/context.js";
import { Project } from "../support/project.js";

function setUp() {
  const names = [
    "root/a.txt",
    "root/Makefile",
    "root/文档.md",
    "root/my notes.md",
    "root/test/b.txt",
    "root/.env",
    "outside.txt",
  ];
  const project = new Project(Object.fromEntries(names.map((name) => [name, "text"])));
  fs.symlinkSync(project.path("outside.txt"), project.path("root/link.txt"));
  const where = { ...createRuntimeContext(project.env(), project.folder), root: project.path("root") };
  const read = async (text) => (await readMentions(text, where, new AbortController().signal)).map(({ name }) => name);
  return { where, read };
}

test.each([
  ["See @a.txt, @a.txt's end (and @test/b.txt).", ["a.txt", "b.txt"]],
  ['@Makefile @"my notes.md" @outside.txt', ["Makefile", "my notes.md", "outside.txt"]],
  ["请看@文档.md的内容，还有@a.txt。", ["文档.md", "a.txt"]],
  ["me@a.txt é@a.txt https://example.invalid/@a.txt @@ -1 +1 @@ @", []],
  ['@Override @test @app.route("/") @pytest.fixture @types/node `@a.txt`\n```\n@gone.txt\n```', []],
])("the files of %j", async (text, names) => {
  expect(await setUp().read(text)).toEqual(names);
});

test.each([
  ["Read @gone.txt.", "Cannot attach gone.txt: there is no such file"],
  ["Read @./gone", "no such file"],
  ["Read @./test", "it is a folder"],
  ["Read @.env", "hidden from agents"],
  ["Read @link.txt", "outside the root"],
])("%j is refused", async (text, reason) => {
  await expect(setUp().read(text)).rejects.toThrow(reason);
});

test("a mention is completed, with quotes where the name needs them", () => {
  const { where } = setUp();
  expect(completeMention("See @te", where)).toEqual([["@test/"], "@te"]);
  expect(completeMention("请看@my", where)).toEqual([['@"my notes.md"'], "@my"]);
  expect(completeMention("me@a", where)).toBeUndefined();
});
