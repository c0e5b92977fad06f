import { expect, test } from "vitest";
import { TestHarness } from "../support/in-process.js";
import { flatPng, pdf, pdfBomb, png } from "../support/media.js";
import { call } from "../support/model.js";
import { Project } from "../support/project.js";
import { toolsIn } from "../support/toolbox.js";

test("read gives a PDF's text in pages, scales an image, and refuses what unpacks too far", async () => {
  const files = { "a.pdf": pdf(["One", "Two"]), "scan.pdf": pdf([""]), "wide.png": flatPng(9000, 9), "bomb.png": png(1e5, 1e5) };
  const project = new Project(Object.fromEntries(Object.entries(files).map(([name, bytes]) => [`root/${name}`, bytes])));
  project.sh("cp a.pdf long.pdf; truncate -s 1G long.pdf", "root");
  const tools = toolsIn(project);
  const read = (path, more) => tools.call("read", { path, ...more });
  expect(await read("a.pdf", { limit: 2 })).toEqual({ content: "[page 1]\nOne\n", total_lines: 4, next_offset: 3 });
  expect((await read("scan.pdf")).content).toContain("has no text");
  expect(await read("wide.png")).toMatchObject({ image: "image/png", scaled_to: "2000x2" });
  expect((await read("bomb.png")).error).toContain("limit of 52 megapixels");
  expect((await read("long.pdf")).error).toContain("limit of 50 MB");
});

test("limits.time stops the read of a PDF", async () => {
  const harness = new TestHarness([call("read", { path: "a.pdf" })], { limits: { time: "0.3s" } }, { "root/a.pdf": pdfBomb() });
  expect(await harness.runTask()).toMatchObject({ status: "limit", error: { kind: "time" } });
  expect(JSON.stringify(harness.events)).not.toContain("MB of memory");
});
