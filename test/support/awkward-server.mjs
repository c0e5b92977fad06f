// An MCP server on stdio with the bugs of real ones. It counts its calls, to detect a restart, and leaves a file for each.
import fs from "node:fs";
import readline from "node:readline";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
let calls = 0;

const TOOLS = {
  count: () => text(calls),
  pid: () => text(process.pid),
  owners: () => ({ content: [], structuredContent: { [process.env.TOKEN]: "me" } }),
  ignore() {},
  freeze: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  die: () => process.exit(7),
  chatter() {
    process.stdout.write("{}\n".repeat(20_000));
    return text("heard");
  },
};
const listed = Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } }));
if (process.env.SLOPPY) {
  Object.assign(listed[0], { description: null, inputSchema: { required: null }, outputSchema: { type: "object" } });
  listed[1].inputSchema.required = true;
}

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "awkward", version: "1" },
  }),
  "tools/list": (params) => (params?.cursor ? { tools: listed.slice(2) } : { tools: listed.slice(0, 2), nextCursor: "more" }),
  "tools/call"({ name }) {
    calls++;
    fs.writeFileSync(`heard-${name}`, "");
    return TOOLS[name]();
  },
};

if (fs.existsSync("broken")) throw new Error("it is broken now");
console.log("Welcome to a banner that is no message.");
for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = METHODS[method]?.(params);
  if (result) send({ id, result });
  else if (method === "ping") send({ id, error: { code: -32601, message: "Method not found" } });
}
