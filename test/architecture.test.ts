import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY } from "./support/project.js";

const SOURCE = path.join(REPOSITORY, "src");
const files = fs.readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".ts") && !file.startsWith("generated"));
const getText = (file) => fs.readFileSync(path.join(SOURCE, file), "utf8");
const partOf = (file) => file.split(path.sep)[0];

/** The table of docs/architecture.md: what each part of src may import, beside core. */
function allowedImports() {
  const rows = fs
    .readFileSync(path.join(REPOSITORY, "docs/architecture.md"), "utf8")
    .matchAll(/^\| `([\w.]+)\/?` \|.*\|(.*)\|$/gm);
  return Object.fromEntries([...rows].map(([, part, imports]) => [part, imports.match(/\w+/g) ?? []]));
}

test("each part imports only what the table in the manual gives it", () => {
  const allowed = allowedImports();
  expect(Object.keys(allowed).sort()).toEqual([...new Set(files.map(partOf))].sort());
  const strays = files.flatMap((file) => {
    const imported = [...getText(file).matchAll(/(?:from |import\()"(\.[^"]+)"/g)].map(([, name]) =>
      partOf(path.join(path.dirname(file), name)),
    );
    const own = allowed[partOf(file)];
    const isAllowed = (part) => [partOf(file), "core", "generated", ...own].includes(part) || own.includes("all");
    return imported.filter((part) => !isAllowed(part)).map((part) => `${file} imports ${part}`);
  });
  expect(strays).toEqual([]);
});

test("only the entries read the process's environment, and only the command and the supervisor write its output", () => {
  const using = (pattern) =>
    files.filter((file) => pattern.test(getText(file)) && partOf(file) !== "cli" && !file.includes("supervisor"));
  expect(using(/process\.env\b/)).toEqual(["index.ts"]);
  expect(using(/process\.(stdout|stderr|exit)\b|\bconsole\./)).toEqual([]);
});
