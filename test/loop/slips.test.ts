import { describe, expect, test } from "vitest";
import { findWrittenCall } from "../../src/loop/written-call.js";
import { coerceArguments } from "../../src/tools/coerce.js";
import { TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";

describe("arguments", () => {
  const integers = { type: "array", items: { type: "integer" } };
  const tagged = (tag, type) => ({ type: "object", properties: { tag: { const: tag }, n: { type } } });
  test.each([
    [{ type: "integer" }, "2", 2],
    [{ type: "integer" }, "2.5", "2.5"],
    [{ type: "integer" }, "12345678901234567890", "12345678901234567890"],
    [{ type: "number" }, "", ""],
    [{ type: "boolean" }, "false", false],
    [{ type: "boolean" }, "True", true],
    [{ type: "integer" }, "True", "True"],
    [{ type: "array", prefixItems: [{ type: "string" }], items: { type: "integer" } }, ["1", "2"], ["1", 2]],
    [{ type: "array", items: [{ type: "string" }, { type: "integer" }] }, ["1", "2", "3"], ["1", 2, "3"]],
    [{ allOf: [{ $ref: "#/$defs/point" }, tagged("a", "integer")] }, { x: "1", n: "2" }, { x: 1, n: 2 }],
    [{ allOf: [{ type: "integer" }, { minimum: 1 }] }, "2", 2],
    [{ oneOf: [tagged("a", "integer"), tagged("b", "string")] }, { tag: "a", n: "2" }, { tag: "a", n: 2 }],
    [
      { type: "object", anyOf: [tagged("a", "integer"), tagged("b", "string")] },
      { tag: "a", n: "2" },
      { tag: "a", n: 2 },
    ],
    [{ oneOf: [tagged("a", "integer"), tagged("b", "string")] }, { tag: "b", n: "2" }, { tag: "b", n: "2" }],
    [{ oneOf: [tagged("a", "integer"), tagged("b", "string")] }, { n: "2" }, { n: "2" }],
    [{ ...tagged("a", "integer"), anyOf: [{ required: ["n"] }, { required: ["tag"] }] }, { n: "2" }, { n: 2 }],
    [{ enum: [1, 2] }, "2", 2],
    [{ type: ["string", "number"] }, "2", "2"],
    [{}, "[1]", "[1]"],
    [integers, '["1", 2]', [1, 2]],
    [{ anyOf: [integers, { type: "null" }] }, "[1]", [1]],
    [{ $ref: "#/$defs/point" }, '{"x": "1", "y": null}', { x: 1 }],
    [{ type: "string" }, null, undefined],
    [{ type: ["string", "null"] }, null, null],
  ])("for %j, %j becomes %j", (schema, given, expected) => {
    const point = { type: "object", properties: { x: { type: "number" }, y: { type: "number" } } };
    expect(coerceArguments({ a: given }, { type: "object", properties: { a: schema }, $defs: { point } }).a).toEqual(expected);
  });

  test("null for a required argument stays an error", () => {
    expect(coerceArguments({ a: null }, { properties: { a: { type: "string" } }, required: ["a"] })).toEqual({ a: null });
  });

  test("approvals, hooks, the journal and the tool get the corrected ones", async () => {
    const agent = { permissions: { ask: ["read"] }, hooks: { before_tool: [{ run: "cat > seen.json" }] } };
    const harness = new TestHarness([call("read", { path: "a", offset: "2", limit: null }), "Done."], agent, {
      "root/a": "1\n2\n",
    });
    const asked = [];
    harness.approve = async ({ args }) => ({ approved: asked.push(args) > 0 });
    await harness.runTask();
    const seen = [asked[0], JSON.parse(harness.read("root/seen.json")).args, harness.ofType("tool.started")[0].call.arguments];
    expect(seen).toEqual(Array(3).fill({ path: "a", offset: 2 }));
    expect(harness.requests[1].results[0].content).toBe("2\n");
  });
});

describe("a call written as text", () => {
  const JSON_CALL = '{"name": "write", "arguments": {"path": "a", "content": ""}}';
  test.each([
    `<tool_call>\n${JSON_CALL}\n</tool_call>`,
    `I will write it.\n\`\`\`json\n${JSON_CALL}\n\`\`\``,
    "<function=write>\n<parameter=path>a</parameter>",
    '<invoke name="write">',
    '[TOOL_CALLS]write[ARGS]{"path": "a"}',
    "<write>\n<path>a</path></write>",
    'Next:\nwrite(path="a", content="")',
    '<｜DSML｜invoke name="write">',
    "<function=functions.write>",
    '<function=write{"path": "a"}</function>',
    "<|tool_call>call:write{path:a}<tool_call|>",
    '<|tool_call_start|>[write(path="a")]<|tool_call_end|>',
    '<tool_call>{"name": "write", "path": "a"}</tool_call>',
    'Thought: I need a file.\nAction: write\nAction Input: {"path": "a"}',
    '[Calling tool: write({"path": "a"})]',
    '```tool_code\nprint(default_api.write(path="a"))\n```',
    'write(\n    path="a",\n    content="",\n)',
    'functions.write({"path": "a"})',
    "{'name': 'write', 'arguments': {'path': 'a'}}",
    '{"action": "write", "action_input": {"path": "a"}}',
    '{"recipient_name": "functions.write", "parameters": {"path": "a"}}',
    JSON.stringify({ name: "write", id: "call_1", input: { path: "a" } }),
    JSON.stringify({ arguments: { path: "a" }, name: "write" }, null, 2),
  ])("is found in %j", (text) => expect(findWrittenCall(text, ["read", "write"])).toBe("write"));

  test.each([
    "Action: write the notes down.",
    'write(path="a") fails for a folder.\nUse a file (any file)',
    '{"name": "write", "parameters": {"type": "object"}}',
    "I used write to make the file.",
    "The parser now accepts `<function=write>`.",
    `The format is:\n\`\`\`\n${JSON_CALL}\n\`\`\`\nThat is all.`,
    '{"name": "other", "arguments": {"write": 1}}',
  ])("is not found in %j", (text) => expect(findWrittenCall(text, ["read", "write"])).toBeUndefined());

  test("is never run, is asked about once, and then is the answer with a warning", async () => {
    const harness = new TestHarness(() => JSON_CALL);
    expect([(await harness.runTask()).status, harness.requests.length, harness.exists("root/a")]).toEqual(["done", 2, false]);
    expect(harness.requests[1].last).toMatch(/written as text.*Only your next answer/s);
    expect(harness.ofType("warning")).toMatchObject([{ message: expect.stringContaining("written as text") }]);
  });
});

describe("repeated calls", () => {
  async function listNotices(calls) {
    const harness = new TestHarness([...calls, "Done."]);
    await harness.runTask();
    return harness.ofType("tool.ended").map(({ result }) => Number("repeated" in result));
  }
  const [a, b] = [call("read", { path: "a" }), call("read", { path: "b" })];

  test("are noticed, alone or in a cycle", async () => {
    expect(await listNotices([a, a, a, a])).toEqual([0, 0, 1, 1]);
    expect(await listNotices([a, b, a, b, a, b])).toEqual([0, 0, 0, 0, 1, 1]);
  });

  test("are no circle with new work in between", async () => {
    const calls = ["1", "2", "3", "4"].flatMap((content) => [call("write", { path: "c", content }), a]);
    expect(await listNotices(calls)).not.toContain(1);
  });
});
