import fc from "fast-check";
import { expect, test } from "vitest";
import { toPlainTool } from "../../../src/core/plain-tool.js";
import { adaptRefusedTools } from "../../../src/loop/refused-tools.js";
import { wireSchema } from "../../../src/models/protocols/schema.js";
import { APIS, call } from "../../support/model.js";
import { Project } from "../../support/project.js";

const PLAIN = { type: "object", properties: { a: { type: "string" } } };
const COMPLEX = { type: "object", properties: { a: { type: "string", pattern: "(?=a)" }, $filter: { type: "string" } } };

/** The rest of an MCP server whose source defines `tools`. */
const SERVE_TOOLS = `const results = { "tools/list": { tools }, "tools/call": { content: [{ type: "text", text: "fine" }] },
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } } };
    require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method } = JSON.parse(line);
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] }));
    });`;

/** Returns the warning, and the schemas that the model gets afterwards. */
function refuse(message, parameters, retry) {
  const schemas = { read: COMPLEX, s__good: PLAIN, s__awkward: parameters };
  const tools = Object.entries(schemas).map(([name, schema]) => ({ name, description: "", parameters: schema }));
  const agent = { tools, mcpToolNames: ["s__good", "s__awkward"] };
  return [adaptRefusedTools(agent, { error: { kind: "provider", message }, retry }), agent.tools.map((tool) => tool.parameters)];
}

test.each([
  "tools.2.custom.input_schema.properties: Property keys should match pattern",
  "Invalid 'tools[2].function.description': string too long.",
  "Invalid schema for function 's__awkward': lookaround is not supported",
  "GenerateContentRequest.tools[0].function_declarations[2].parameters: unknown name",
])("a tool is simplified, and then left out, after: %s", (message) => {
  expect(refuse(message, COMPLEX)).toEqual([expect.stringContaining("definition of s__awkward"), [COMPLEX, PLAIN, PLAIN]]);
  expect(refuse(message, PLAIN)).toEqual([expect.stringContaining("s__awkward is left out"), [COMPLEX, PLAIN]]);
});

test("an error that names no tool simplifies those of MCP servers, once", () => {
  const message = "JSON schema conversion failed: could not read the pattern";
  expect(refuse(message, COMPLEX, {})[1]).toEqual([COMPLEX, PLAIN, PLAIN]);
  expect(refuse(message, PLAIN, {})[0]).toBeUndefined();
});

test.each([
  ["tools.0.input_schema is invalid"],
  ["messages.2 is empty"],
  ["parameters for tool s__awkward did not match schema", {}],
])("nothing changes after: %s", (message, retry) =>
  expect(refuse(message, COMPLEX, retry)).toEqual([undefined, [COMPLEX, PLAIN, COMPLEX]]),
);

// Otherwise a run could simplify the same tool for ever.
test("a plain tool stays as it is", () => {
  const { schema } = fc.letrec((tie) => ({
    schema: fc.record(
      {
        type: fc.constantFrom("object", "array", "string", ["null", "object"], 7),
        $ref: fc.constantFrom("#", "#/properties/a", "#/none"),
        description: fc.string(),
        enum: fc.array(fc.constantFrom("a", "", 1), { maxLength: 2 }),
        required: fc.subarray(["a", "$b", "c"]),
        items: tie("inner"),
        anyOf: fc.array(tie("inner"), { maxLength: 2 }),
        properties: fc.dictionary(fc.constantFrom("a", "$b"), tie("inner"), { maxKeys: 2 }),
      },
      { requiredKeys: [] },
    ),
    inner: fc.oneof({ maxDepth: 3 }, fc.constant(true), tie("schema")),
  }));
  const property = fc.property(schema, (parameters) => {
    const plain = toPlainTool({ name: "a", description: "😀x".repeat(400), parameters });
    expect(JSON.stringify(toPlainTool(plain))).toBe(JSON.stringify(plain));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a tuple of draft 7 is sent in a form that draft 2020-12 allows", () => {
  const items = [{ type: "number" }, { type: "string" }];
  expect(wireSchema({ properties: { a: { type: "array", items } } }).properties.a.items).toEqual({ anyOf: items });
});

test("a run continues without the tools that cannot be offered, and names them", async () => {
  const source = `const deep = JSON.parse('{"not":'.repeat(300) + "{}" + "}".repeat(300));
    const tools = [{ name: "good" }, { name: "awkward", inputSchema: ${JSON.stringify(COMPLEX)} },
      { name: "deep", inputSchema: deep }, { name: "huge", description: "x".repeat(600000) }];
    ${SERVE_TOOLS}`;
  const refusal = { status: 400, body: { error: { message: "Invalid schema for function 's__awkward'" } } };
  const agent = { tools: [], mcp: { s: { command: process.execPath, args: ["s.cjs"] } } };
  const run = await new Project({ "agents/s.cjs": source }).run([refusal, refusal, call("s__good", {}), "Done."], agent);
  expect([run.code, run.requests.at(-1).results], run.stderr).toEqual([0, [{ content: "fine" }]]);
  expect(run.requests.map(({ body }) => body.tools.length)).toEqual([2, 2, 1, 1]);
  for (const words of ['"deep"', '"huge"', "s__awkward is left out"]) expect(run.stderr).toContain(words);
});

/** Runs an agent with five MCP tools, against a provider that refuses some requests without saying why. */
function runWithNamelessRefusals(isRefused, api) {
  const tools = ["a", "bad1", "b", "bad2"].map((name) => ({ name, inputSchema: PLAIN }));
  const source = `const tools = ${JSON.stringify([...tools, { name: "complex", inputSchema: COMPLEX }])}; ${SERVE_TOOLS}`;
  const refusal = { status: 400, body: { error: { message: "Request contains an invalid argument." } } };
  const script = ({ body }) => (isRefused(JSON.stringify(body)) ? refusal : { text: "Done.", usage: { input: 10, output: 1 } });
  const agent = { tools: [], mcp: { s: { command: process.execPath, args: ["s.cjs"] } } };
  return new Project({ "agents/s.cjs": source }).run(script, agent, { api, args: ["Unusual task", "--format", "json"] });
}

test.each(APIS)("over %s, the tools are found that an error does not name, and the search is billed", async (api) => {
  const pattern = /s__bad|filter/;
  const run = await runWithNamelessRefusals((body) => pattern.test(body), api);
  expect(run.code, run.stderr).toBe(0);
  expect(run.requests.at(-1).body.tools.map((tool) => (tool.function ?? tool).name)).toEqual(["s__a", "s__b", "s__complex"]);
  for (const words of ["bad1 is left out", "bad2 is left out", "definition of s__complex"]) expect(run.stderr).toContain(words);
  const accepted = run.requests.filter(({ body }) => !pattern.test(JSON.stringify(body)));
  expect(JSON.parse(run.stdout).usage.input).toBe(accepted.length * 10);
});

test.each([
  ["Unusual task", 3],
  ["model", 2],
])("a refusal over %j changes no tool, and ends the run after %i requests", async (cause, count) => {
  const run = await runWithNamelessRefusals((body) => body.includes(cause), "chat");
  expect([run.code, run.requests.length]).toEqual([1, count]);
  expect(run.stderr).not.toContain("left out");
});
