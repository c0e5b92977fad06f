import fs from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Project } from "../support/project.js";
import { SECRET, toolsIn } from "../support/toolbox.js";

function open(files = {}) {
  const project = new Project(Object.fromEntries(Object.entries(files).map(([name, content]) => [`root/${name}`, content])));
  return { project, ...toolsIn(project) };
}

describe("read", () => {
  test("gives the lines asked for, and where to continue", async () => {
    const { call } = open({ a: "1\n2\r\n3\n4", empty: "" });
    expect(await call("read", { path: "a", offset: 2, limit: 2 })).toEqual({
      content: "2\r\n3\n",
      total_lines: 4,
      next_offset: 4,
    });
    expect(await call("read", { path: "a", offset: 4 })).toEqual({ content: "4", total_lines: 4 });
    expect(await call("read", { path: "a", offset: 5 })).toEqual({ error: "a has only 4 lines." });
    expect(await call("read", { path: "empty" })).toEqual({ content: "", total_lines: 0 });
  });

  test("its pages add up to the file", async () => {
    const whole = Array.from({ length: 30_000 }, (_, n) => `${n} "é😀"\t${"x".repeat(n % 60)}\n`).join("");
    const { call } = open({ a: whole });
    let seen = "";
    for (let offset = 1; offset; ) {
      const page = await call("read", { path: "a", offset });
      expect(Buffer.byteLength(JSON.stringify(page.content))).toBeLessThanOrEqual(30_002);
      expect(page.truncated ?? false).toBe("next_offset" in page);
      seen += page.content;
      offset = page.next_offset;
    }
    expect(seen === whole).toBe(true);
  });

  test("a huge line keeps its start, and a secret at the cut does not show", async () => {
    const { call } = open({ a: `${"x".repeat(29_995)}${SECRET}${"y".repeat(3e6)}end\nnext\n` });
    const page = await call("read", { path: "a" });
    expect(page).toMatchObject({ truncated: true, total_lines: 2, next_offset: 2, hint: expect.stringContaining("Line 1") });
    expect(page.content).toMatch(/^x+\[reda$/);
  });

  test("an image is attached, and what is neither text nor image is an error", async () => {
    const png = Buffer.from("\x89PNG\r\n\x1a\n\0\0", "latin1");
    const { project, call, attached } = open({ "a.dat": png, "big.png": Buffer.concat([png], 4e6), "b.bin": "a\0b" });
    project.sh("mkfifo pipe; mkdir folder", "root");
    expect(await call("read", { path: "a.dat" })).toEqual({ image: "image/png", bytes: 10 });
    expect(attached.images).toEqual([{ type: "image", mimeType: "image/png", data: png.toString("base64") }]);
    const reasons = { "big.png": "damaged image", "b.bin": "binary", pipe: "regular file", folder: "use list", no: "no such" };
    for (const [path, reason] of Object.entries(reasons)) expect((await call("read", { path })).error).toContain(reason);
  });
});

describe("write", () => {
  test("makes no file of what is named as a folder", async () => {
    const { project, call } = open();
    expect([(await call("write", { path: "new/", content: "" })).error, project.exists("root/new")]).toEqual([
      expect.stringContaining("folder"),
      false,
    ]);
  });

  test("shows in its diff that the last line has lost its end", async () => {
    const { call, attached } = open({ a: "one\n" });
    await call("write", { path: "a", content: "one" });
    expect(attached.diff).toBe("@@ -1,1 +1,1 @@\n-one\n+one\n\\ No newline at end of file");
  });

  test("makes folders, keeps the mode, goes through a link, and leaves nothing else", async () => {
    const { project, call, attached } = open({ "run.sh": "old\n" });
    project.sh("chmod 751 run.sh; ln -s run.sh link", "root");
    expect(await call("write", { path: "a/b/c.txt", content: "é" })).toEqual({ path: "a/b/c.txt", bytes: 2 });
    await call("write", { path: "link", content: "new\n" });
    expect(attached.diff).toBe("@@ -1,1 +1,1 @@\n-old\n+new");
    expect([project.read("root/a/b/c.txt"), project.read("root/run.sh")]).toEqual(["é", "new\n"]);
    expect(fs.statSync(project.path("root/run.sh")).mode & 0o777).toBe(0o751);
    expect(fs.readlinkSync(project.path("root/link"))).toBe("run.sh");
    expect(fs.readdirSync(project.path("root"))).toEqual(["a", "link", "run.sh"]);
  });

  test("says what is in the way", async () => {
    const { call } = open({ file: "", "folder/a": "" });
    expect((await call("write", { path: "folder", content: "" })).error).toBe("Cannot write folder: it is a folder.");
    expect((await call("write", { path: "file/a", content: "" })).error).toContain("not a folder");
  });

  test("does not put the mark of a redaction in the place of its secret", async () => {
    const { project, call } = open({ "a.ini": `token=${SECRET}\n`, "notes.md": "" });
    expect((await call("write", { path: "a.ini", content: "token=[redacted]\nx=1\n" })).error).toContain("Use edit");
    expect(project.read("root/a.ini")).toBe(`token=${SECRET}\n`);
    expect(await call("write", { path: "notes.md", content: "[redacted]" })).toMatchObject({ bytes: 10 });
  });
});

describe("edit", () => {
  test.each([
    ["takes text literally", "a.*b", ".*", "$& $1", "a$& $1b"],
    ["matches CRLF with LF", "a\r\nb\r\nc\n", "a\nb", "x\ny", "x\r\ny\r\nc\n"],
    ["takes in the CR before a leading LF", "a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["ends lines as the one before a last line", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["keeps a BOM and bytes that are no UTF-8", "\xef\xbb\xbf\xff a \xe9", "a", "b", "\xef\xbb\xbf\xff b \xe9"],
  ])("%s", async (_, before, old_text, new_text, after) => {
    const { project, call } = open({ a: Buffer.from(before, "latin1") });
    expect(await call("edit", { path: "a", old_text, new_text })).toEqual({ path: "a", replacements: 1 });
    expect(fs.readFileSync(project.path("root/a"), "latin1")).toBe(after);
  });

  test.each([
    ["latin1", "name=Café\n", "Café", "is not valid UTF-8"],
    ["utf16le", "\ufeffname\n", "b", "is in UTF-16"],
  ])("puts no UTF-8 into a file in %s", async (encoding, content, new_text, reason) => {
    const { project, call } = open({ a: Buffer.from(content, encoding) });
    expect((await call("edit", { path: "a", old_text: "m", new_text })).error).toContain(reason);
    expect(fs.readFileSync(project.path("root/a"), encoding)).toBe(content);
  });

  test("with all, does what splitting and joining would", async () => {
    const { project, call } = open();
    const text = (limits) => fc.string({ unit: fc.constantFrom("a", "b", "\n", "é"), ...limits });
    await fc.assert(
      fc.asyncProperty(
        text({ size: "medium" }),
        text({ minLength: 1, maxLength: 3 }),
        text({}),
        async (whole, old_text, new_text) => {
          project.write({ "root/a": whole });
          const pieces = whole.split(old_text);
          const { replacements = 0 } = await call("edit", { path: "a", old_text, new_text, all: true });
          expect([replacements, project.read("root/a")]).toEqual([pieces.length - 1, pieces.join(new_text)]);
        },
      ),
    );
  });

  test("changes nothing unless there is one match, and says what to do", async () => {
    const content = `aaa\nb ${SECRET}\n${"z".repeat(5000)}`;
    const { project, call } = open({ a: content });
    const reasons = {
      aa: "2 times",
      z: "more than 1000 times",
      "aaa\nc": "Line 2 differs",
      q: "Read the file",
      "[redacted]": "secret",
    };
    for (const [old_text, reason] of Object.entries(reasons)) {
      expect((await call("edit", { path: "a", old_text, new_text: "" })).error).toContain(reason);
    }
    expect(project.read("root/a")).toBe(content);
  });

  test("replaces half a million matches in one line", async () => {
    const { project, call } = open({ a: "a,bcdefgh".repeat(500_000) });
    expect(await call("edit", { path: "a", old_text: ",", new_text: ";;", all: true })).toMatchObject({ replacements: 500_000 });
    expect(project.read("root/a") === "a;;bcdefgh".repeat(500_000)).toBe(true);
  });

  test("its diff has the file's own line numbers", async () => {
    const { call, attached } = open({ a: Array.from({ length: 100 }, (_, n) => `<${n + 1}>\n`).join("") });
    await call("edit", { path: "a", old_text: "<50>", new_text: "x" });
    expect(attached.diff).toBe("@@ -47,7 +47,7 @@\n <47>\n <48>\n <49>\n-<50>\n+x\n <51>\n <52>\n <53>");
  });
});

test("list sorts, marks folders, and stops at 1000", async () => {
  const { project, call } = open({ b: "", "a/x": "" });
  expect(await call("list")).toEqual({ entries: ["a/", "b"] });
  expect((await call("list", { path: "b" })).error).toContain("use read");
  project.sh("touch $(seq 1001)", "root/a");
  expect(await call("list", { path: "a" })).toMatchObject({ entries: { length: 1000 }, truncated: true });
});
