import fc from "fast-check";
import { expect, test } from "vitest";
import { TOOL_NAME } from "../../../src/core/tool.js";
import { mcpTool, nameTools } from "../../../src/tools/mcp/tools.js";

test("any tools get legal names of their own, whatever their order", () => {
  const name = fc.string({ unit: fc.constantFrom("a", "_", ".", "2", "é", "x".repeat(30)), maxLength: 4 });
  fc.assert(
    fc.property(fc.uniqueArray(name), (tools) => {
      const names = nameTools("s", tools, new Set(["s__a"]));
      expect(new Set([...names.values(), "s__a"].filter((given) => TOOL_NAME.test(given))).size).toBe(tools.length + 1);
      expect(nameTools("s", tools.toReversed(), new Set(["s__a"]))).toEqual(names);
    }),
  );
});

test("a legal name stays as it is", () => {
  expect(Object.fromEntries(nameTools("s", ["a.b", "a_b"], new Set()))).toEqual({ "a.b": "s__a_b_2", a_b: "s__a_b" });
});

test.each([
  [{ content: [], isError: true }, { error: "The tool failed, and did not say why." }],
  [{ content: [{ type: "text", text: '{ "a": 1 }' }], structuredContent: { a: 1 } }, { structured: { a: 1 } }],
  [
    { content: [{ type: "text", text: "One." }], structuredContent: { a: 1 } },
    { content: "One.", structured: { a: 1 } },
  ],
  [
    { content: [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }] },
    { content: "[audio/wav content, which cannot be shown]" },
  ],
])("%j reaches the model as %j", async (answer, result) => {
  const tool = mcpTool("s__t", { name: "t", inputSchema: {} }, { call: async () => answer });
  expect(await tool.execute({}, {})).toEqual(result);
});
