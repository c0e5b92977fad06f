import { describe, expect, test } from "vitest";
import { getDiagnostics, HEAD, load } from "../support/definitions.js";
import { Project } from "../support/project.js";

test("a file of two keys gets the defaults", async () => {
  const { config, project } = await load(HEAD);
  expect(config).toMatchObject({
    name: "a",
    provider: { name: "echo", retries: 5, idle_timeout: "10m" },
    tools: [],
    sandbox: { root: project.folder, isolation: "required", network: false, read_only: false, timeout: "60s" },
    limits: { turns: 100, attempts: 3 },
    compaction: { strategy: "summary", at: 0.8 },
  });
});

test("values are read as people type them", async () => {
  const { config } = await load(`
provider: OpenAI
model: { id: 4.10, temperature: "0.2", reasoning: no, max_tokens: 8_000 }
x-tight: &tight { network: off, read_only: no }
sandbox: { <<: *tight, read_only: Yes, isolation: AUTO }
tools: [Shell, READ, shell]
checks: [true]
inputs: { tag: { default: 1.10 }, deep: { type: boolean, default: on }, topic: }
compaction: off
`);
  expect(config).toMatchObject({
    provider: { name: "openai" },
    model: { id: "4.10", temperature: 0.2, reasoning: "off", max_tokens: 8000 },
    sandbox: { network: false, read_only: true, isolation: "auto" },
    tools: ["shell", "read"],
    checks: [{ run: "true", timeout: "10m" }],
    inputs: { tag: { default: "1.10" }, deep: { default: true }, topic: { type: "string" } },
    compaction: false,
  });
});

test("a fallback to the same model has its price, and no other has", async () => {
  const fallback = "[{ provider: ollama, model: m }, { provider: ollama, model: n }, { provider: groq, model: m }]";
  const { config } = await load(`provider: ollama\nmodel: { id: m, price: { input: 1, output: 2 } }\nfallback: ${fallback}`);
  expect(config.fallback.map(({ model }) => model.price)).toEqual([{ input: 1, output: 2 }, undefined, undefined]);
});

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
describe.each([
  ["with a BOM", (text) => `\ufeff${text}`],
  ["with CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["as UTF-16", (text) => utf16(text.replaceAll("\n", "\r\n"))],
  ["as big-endian UTF-16", (text) => utf16(text).swap16()],
])("files saved %s", (_, save) => {
  test("give the same agent", async () => {
    const { config, skills } = await load({
      "a.yaml": save(`${HEAD}system_prompt:\n  - file: mes règles.md\n  - |\n    你好\n    two\nskills: [skills]\n`),
      "mes règles.md": save("Café.\nSecond line.\n"),
      "skills/tidy/skill.md": save("---\ndescription: Range la pièce.\n---\nOne.\nTwo.\n"),
    });
    expect(config.system_prompt).toBe("Café.\nSecond line.\n\n你好\ntwo\n");
    expect(skills).toMatchObject([{ name: "tidy", description: "Range la pièce.", instructions: "One.\nTwo." }]);
  });

  test("give the same positions, in a test file too", async () => {
    const files = {
      "a.yaml": save(HEAD),
      "a.test.yaml": save("agent: a.yaml\ntests:\n  - { name: é, tsak: x, expect: { status: done } }\n"),
    };
    expect(await getDiagnostics(files, ["."])).toMatchObject([{ file: "a.test.yaml", line: 3, column: 16 }]);
  });
});

describe("extends", () => {
  const BASE = `
name: base
partial: true
provider: openai
model: { id: m, temperature: 0.2 }
system_prompt: { file: rules.md }
tools: [shell, filesystem]
sandbox: { root: .., read: [data, ~/sets], hide: [a], network: [a.example] }
permissions: { deny: ["shell(rm *)"], ask: [shell] }
hooks: { before_tool: [{ run: one }] }
checks: [lint]
mcp: { s: { command: ./server } }
`;
  const over = (text) => load({ "lib/base.yaml": BASE, "lib/rules.md": "Rules.", "a.yaml": `extends: lib/base.yaml\n${text}` });

  test("mappings merge, and lists and scalars replace", async () => {
    const { config } = await over(
      "provider: { retries: 1 }\nmodel: { id: n }\ntools: [shell]\nsandbox: { network: [b.example] }",
    );
    expect(config).toMatchObject({
      name: "a",
      provider: { name: "openai", retries: 1 },
      model: { id: "n", temperature: 0.2 },
      tools: ["shell"],
      sandbox: { hide: ["a"], network: ["b.example"] },
    });
  });

  test("guards add up, also past an empty list", async () => {
    const { config } = await over(
      "sandbox: { hide: [b] }\npermissions: { deny: [write], ask: [] }\nhooks: { before_tool: [{ run: two }] }\nchecks: [lint, test]",
    );
    expect(config).toMatchObject({
      sandbox: { hide: ["a", "b"] },
      permissions: { deny: ["shell(rm *)", "write"], ask: ["shell"] },
      hooks: { before_tool: [{ run: "one" }, { run: "two" }] },
      checks: [{ run: "lint" }, { run: "test" }],
    });
  });

  test("null removes a key, a guard too", async () => {
    const { config } = await over("model: { temperature: null }\npermissions: { deny: null }\nchecks: null\nmcp: { s: null }");
    expect([config.model, config.permissions.deny, config.checks, config.mcp]).toEqual([{ id: "m" }, [], [], {}]);
  });

  test("paths stay relative to the file in which they are written", async () => {
    const { config, mcpFolders, project } = await over("sandbox: { write: [out] }");
    expect([config.system_prompt, mcpFolders.s]).toEqual(["Rules.", project.path("lib")]);
    expect(config.sandbox).toMatchObject({
      root: project.folder,
      read: [project.path("lib/data"), project.path("home/sets")],
      write: [project.path("out")],
    });
  });

  test("a later base wins, and a guard that is reached twice counts once", async () => {
    const { config } = await load({
      "a.yaml": "extends: [b.yaml, c.yaml]",
      "b.yaml": "extends: d.yaml\ntask: b",
      "c.yaml": "extends: d.yaml\ntask: c",
      "d.yaml": `${HEAD}checks: [lint]`,
    });
    expect([config.task, config.checks.length]).toEqual(["c", 1]);
  });

  test("a partial file is valid, but cannot be run, and files that extend it are not partial", async () => {
    const files = { "a.yaml": "partial: true", "b.yaml": "extends: a.yaml\nprovider: echo" };
    expect(await getDiagnostics(files, ["."])).toMatchObject([{ file: "b.yaml", message: 'the file has no "model"' }]);
    await expect(load(files)).rejects.toMatchObject({ diagnostics: [{ code: "partial" }] });
  });
});

test("a missing file gets a guess", async () => {
  await expect(load({ "agents/coder.yaml": HEAD }, "coder")).rejects.toThrow("Did you mean agents/coder.yaml?");
});

test("patterns to protect add up through extends", async () => {
  const project = new Project({ "base.yaml": `${HEAD}sandbox: { protect: [./a] }` });
  project.write({ "child.yaml": "extends: ./base.yaml\nsandbox: { protect: [b] }" });
  const explained = await project.odd(["explain", "child.yaml"]);
  expect(explained.stdout).toContain("protect: /a, b");
});

test("a pattern to hide may start with ./", async () => {
  const { config } = await load(`${HEAD}sandbox: { hide: [./keys/*, "!./keys/public"] }`);
  expect(config.sandbox.hide).toEqual(["/keys/*", "!/keys/public"]);
});
