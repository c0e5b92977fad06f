import { expect, test } from "vitest";
import { decodeBody, decodeInput, decodeText } from "../../src/util/decode.js";

test("a file may hold a replacement character, but no invalid byte and no NUL", () => {
  expect(decodeText(Buffer.from("\ufeff\ufffd\r\n"))).toBe("\ufffd\n");
  for (const hex of ["61e9", "6100", "fffe61"]) expect(() => decodeText(Buffer.from(hex, "hex"))).toThrow("save it as UTF-8");
});

test("standard input may hold any bytes", () => {
  expect(decodeInput(Buffer.from("caf\xe9\r\n", "latin1"))).toBe("caf\ufffd\r\n");
  expect(decodeInput(Buffer.from("\ufeffcafé\r\n", "utf16le"))).toBe("café\n");
});

test.each([
  ["d6d0cec4", "GB2312", "中文"],
  ["80", "latin1", "€"],
  ["c3a9", "unknown", "é"],
  ["efbbbfc3a9", "latin1", "é"],
])("the body %s with charset %s is %s", async (hex, charset, text) => {
  expect(await decodeBody(Buffer.from(hex, "hex"), charset)).toBe(text);
});
