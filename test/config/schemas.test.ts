import fs from "node:fs";
import path from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { reference } from "../../scripts/reference.mjs";
import { validateAgent } from "../../src/generated/validators.js";
import { getDiagnostics, HEAD } from "../support/definitions.js";
import { REPOSITORY } from "../support/project.js";

const read = (file) => fs.readFileSync(path.join(REPOSITORY, file), "utf8");
const SCHEMAS = Object.fromEntries(
  ["agent", "test", "eval"].map((name) => [name, JSON.parse(read(`schemas/${name}.schema.json`))]),
);
const plainAjv = (name) => new Ajv({ logger: false }).compile(SCHEMAS[name]);
const SECTION = read("docs/reference/agent-file.md").split("## Every key\n")[1];
const [EVERY_KEY, WORKFLOW] = [...SECTION.matchAll(/```yaml\n([\s\S]*?)```/g)].map((match) => match[1]);

test("AJV with default options accepts the schemas, and agrees with odd", () => {
  const agent = plainAjv("agent");
  const good = [EVERY_KEY, read("agents/coder.yaml"), "extends: base.yaml", "partial: true", `${HEAD}x-note: 1`];
  const bad = [
    "model: m",
    `${HEAD}tools: [bash]`,
    `${HEAD}sytem_prompt: x`,
    "provider: {}\nmodel: m",
    `${HEAD}limits: { time: soon }`,
  ];
  expect(good.filter((text) => !agent(parse(text)))).toEqual([]);
  expect(bad.filter((text) => agent(parse(text)))).toEqual([]);
  expect(plainAjv("test")(parse(read("agents/coder.test.yaml")))).toBe(true);
});

test("the shortened validator finds the errors that AJV finds", () => {
  const plain = new Ajv({ allErrors: true, logger: false }).compile(SCHEMAS.agent);
  const list = (validate, value) => (validate(value) ? [] : validate.errors.map((each) => [each.instancePath, each.keyword]));
  const whole = parse(EVERY_KEY + WORKFLOW);
  const spoil = (value, wrong) =>
    typeof value === "object"
      ? Object.entries(value).flatMap(([key, inner]) =>
          [wrong, ...spoil(inner, wrong)].map((each) => Object.assign(structuredClone(value), { [key]: each })),
        )
      : [];
  for (const value of [-1, "", [], { "a/~b": 1 }].flatMap((wrong) => spoil(whole, wrong)))
    expect(list(validateAgent, value)).toEqual(list(plain, value));
});

test.each([
  ["{ type: array, items: 3 }", "items is not a schema"],
  ["{ properties: [a] }", "properties is not a mapping"],
  ["{ required: a }", "required is not a list of distinct names"],
  ["{ enum: a }", "enum is not a list with items"],
  ["{ anyOf: [] }", "anyOf is not a list with items"],
  ["{ maxLength: -1 }", "maxLength is not a number that fits here"],
  ["{ uniqueItems: maybe }", "uniqueItems is neither true nor false"],
  ["{ title: [a] }", "title is not text"],
  ["{ $ref: '#/$defs/gone' }", "has a $ref that leads nowhere"],
  ["{ pattern: '(' }", "has a pattern that is not a regular expression"],
  ["{ nullable: true }", 'has "nullable" without a fitting "type"'],
])("the mistake in the schema %s is told in odd's words", async (schema, words) => {
  const diagnostics = await getDiagnostics(`${HEAD}output: ${schema}`);
  expect(diagnostics).toMatchObject([{ code: "invalid-schema", message: expect.stringContaining(words) }]);
});

test("the manual's agent and workflow have every key between them, and are valid", async () => {
  expect(Object.keys(parse(EVERY_KEY + WORKFLOW)).sort()).toEqual(Object.keys(SCHEMAS.agent.properties).sort());
  const files = {
    "a.yaml": EVERY_KEY,
    "base.yaml": "partial: true",
    "prompts/style.md": "Be brief.",
    "skills/tidy/SKILL.md": "---\ndescription: Tidies.\n---\n",
    "reviewer.yaml": HEAD,
  };
  expect(await getDiagnostics(files)).toEqual([]);
  expect(await getDiagnostics({ ...files, "a.yaml": WORKFLOW })).toEqual([]);
});

test("every key is described, and every pattern is put into words", () => {
  const page = reference();
  expect(page).toContain("| `cache_write` |");
  expect(page).not.toContain("undefined");
  const bare = [];
  JSON.stringify(SCHEMAS, (key, value) => {
    if (key !== "if" && typeof value?.pattern === "string" && !value.title) bare.push(value.pattern);
    return value;
  });
  expect(bare).toEqual([]);
});

test("docs/reference/keys.md is what `node scripts/reference.mjs` writes", () => {
  expect(read("docs/reference/keys.md")).toBe(reference());
});
