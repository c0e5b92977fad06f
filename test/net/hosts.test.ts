import fc from "fast-check";
import { expect, test } from "vitest";
import { allowsEntry, commonNetwork } from "../../src/net/hosts.js";

test.each([
  ["example.test", "example.test:8443", true],
  ["Example.Test", "example.test.", true],
  ["example.test", "www.example.test", false],
  ["example.test", "example.test.other.test", false],
  ["*.example.test", "a.b.example.test", true],
  ["*.example.test", "*.a.example.test", true],
  ["*.example.test", "example.test", false],
  ["*.example.test", "notexample.test", false],
  ["example.test:443", "example.test:80", false],
  ["example.test:443", "example.test", false],
  ["localhost:3000", "127.0.0.1:3000", true],
  ["localhost:3000", "[::1]:3000", true],
  ["localhost:3000", "127.0.0.2:3000", false],
])("%s allows %s: %s", (rule, entry, allows) => expect(allowsEntry([rule], entry)).toBe(allows));

test("the common network allows nothing that either forbids", () => {
  const host = fc.constantFrom("a.test", "b.a.test", "*.a.test", "*.test", "localhost", "127.0.0.1");
  const entry = fc.tuple(host, fc.constantFrom("", ":80", ":443")).map((parts) => parts.join(""));
  const network = fc.oneof(fc.boolean(), fc.array(entry, { minLength: 1 }));
  fc.assert(
    fc.property(network, network, entry, (a, b, wanted) => {
      if (allowsEntry(commonNetwork(a, b), wanted)) expect(allowsEntry(a, wanted) && allowsEntry(b, wanted)).toBe(true);
      expect(allowsEntry(commonNetwork(a, a), wanted)).toBe(allowsEntry(a, wanted));
    }),
  );
});

test("the common network keeps the narrower of two entries", () => {
  expect(commonNetwork(["*.a.test", "c.test"], ["b.a.test:443", "d.test"])).toEqual(["b.a.test:443"]);
  expect(commonNetwork(["a.test"], ["b.test"])).toBe(false);
});
