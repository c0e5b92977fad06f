import fs from "node:fs";
import { expect, test } from "vitest";
import { writeAtomically } from "../../src/util/files.js";
import { Project } from "../support/project.js";

test.each([0o600, 0o666])("a replaced file keeps the mode %i, whatever the umask", (mode) => {
  const project = new Project({ a: "old" });
  fs.chmodSync(project.path("a"), mode);
  writeAtomically(project.path("a"), "new");
  expect([project.read("a"), fs.statSync(project.path("a")).mode & 0o777]).toEqual(["new", mode]);
});
