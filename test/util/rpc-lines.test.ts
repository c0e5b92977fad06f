import { expect, test } from "vitest";
import { RpcLines } from "../../src/util/rpc-lines.js";

const large = { id: 99, text: "é".repeat(2000), last: { id: 98 } };

test.each([
  [{ jsonrpc: "2.0", id: 7, result: large }, 7],
  [{ result: large, jsonrpc: "2.0", id: "a" }, "a"],
  [{ method: "tools/call", params: large, id: 0, jsonrpc: "2.0" }, 0],
  [{ jsonrpc: "2.0", method: "notifications/message", params: large }, undefined],
])("a line over the limit is reported once, with its own id, and the next is read: %#", (message, id) => {
  for (const size of [1, 100, 10_000]) {
    const seen = [];
    const lines = new RpcLines(3000, { onLine: (line) => seen.push(line), onTooLarge: (found) => seen.push({ found }) });
    const text = `before\n${JSON.stringify(message)}\r\nafter\n`;
    for (let at = 0; at < text.length; at += size) lines.push(text.slice(at, at + size));
    expect(seen).toEqual(["before", { found: id }, "after"]);
  }
});
