import { describe, expect, test } from "vitest";
import { findWrittenCall } from "../../src/loop/written-call.js";
import { TestHarness } from "../support/in-process.js";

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
  ])("is found in %j", (text) => expect(findWrittenCall(text, ["read", "write"]).tool).toBe("write"));

  test.each([
    "Action: write the notes down.",
    'write(path="a") fails for a folder.\nUse a file (any file)',
    '{"name": "write", "parameters": {"type": "object"}}',
    "I used write to make the file.",
    "The parser now accepts `<function=write>`.",
    `The format is:\n\`\`\`\n${JSON_CALL}\n\`\`\`\nThat is all.`,
    '{"name": "other", "arguments": {"write": 1}}',
  ])("is not found in %j", (text) => expect(findWrittenCall(text, ["read", "write"])).toBeUndefined());

  test.each([JSON_CALL, `I will write it now: <tool_call>${JSON_CALL}</tool_call>`, `${JSON_CALL}\nI wrote the file.`])(
    "is never run, is asked about once, and then fails the run: %j",
    async (text) => {
      const harness = new TestHarness(() => text);
      const { status, error } = await harness.runTask();
      expect([status, error.kind, harness.requests.length, harness.exists("root/a")]).toEqual(["failed", "output", 2, false]);
      expect(harness.requests[1].last).toMatch(/written as text.*Only your next answer/s);
    },
  );

  test.each([
    `I send <tool_call>${JSON_CALL}</tool_call> now.\n<tool_call>${JSON_CALL}</tool_call>\nDone.`,
    `Here it is <tool_call>${JSON_CALL}</tool_call>\nDone.`,
  ])("fails the run the second time, although words stand around it: %j", async (text) => {
    expect((await new TestHarness(() => text).runTask()).error.kind).toBe("output");
  });

  test("in the middle of a sentence is an example, if the model stands by it", async () => {
    const harness = new TestHarness(() => `That model would send <tool_call>${JSON_CALL}</tool_call> to make a file.`);
    expect([(await harness.runTask()).status, harness.requests.length]).toEqual(["done", 2]);
  });
});
