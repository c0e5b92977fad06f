import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { EndsCollector } from "../../src/core/ends.js";
import { capResult, keepEnds, takeHead, takeTail } from "../../src/util/truncate.js";

const text = fc.string({ unit: "binary", maxLength: 60 });
const size = (value) => Buffer.byteLength(value);
const MARK = /\n\[… (\d+) bytes cut …\]\n/;

function expectBothEnds(whole, shown, maxBytes) {
  const [head, cut, tail] = shown.split(MARK);
  expect(whole.startsWith(head) && whole.endsWith(tail)).toBe(true);
  expect(size(head) + Number(cut) + size(tail)).toBe(size(whole));
  expect(size(head + tail)).toBeLessThanOrEqual(maxBytes);
  expect(size(head + tail)).toBeGreaterThan(maxBytes - 8);
}

test("an end is whole characters, and as many as fit", () => {
  fc.assert(
    fc.property(text, fc.nat(100), (whole, maxBytes) => {
      const [head, tail] = [takeHead(whole, maxBytes), takeTail(whole, maxBytes)];
      expect(whole.startsWith(head) && whole.endsWith(tail)).toBe(true);
      for (const end of [head, tail]) {
        expect(end.isWellFormed()).toBe(true);
        expect(size(end)).toBeLessThanOrEqual(maxBytes);
        expect(size(end)).toBeGreaterThan(Math.min(maxBytes, size(whole)) - 4);
      }
    }),
  );
});

test("keepEnds keeps both ends, and counts what is between them", () => {
  fc.assert(
    fc.property(text, fc.nat(100), (whole, maxBytes) => {
      if (size(whole) <= maxBytes) expect(keepEnds(whole, maxBytes)).toBe(whole);
      else expectBothEnds(whole, keepEnds(whole, maxBytes), maxBytes);
    }),
  );
});

test("a stream of any length keeps its ends and counts its lines, in bounded memory", () => {
  const chunkSize = fc.integer({ min: 500, max: 70_000 });
  fc.assert(
    fc.property(fc.integer({ min: 1000, max: 40_000 }), chunkSize, (times, step) => {
      const whole = "aé€😀\n".repeat(times);
      const bytes = Buffer.from(whole);
      const ends = new EndsCollector();
      for (let at = 0; at < bytes.length; at += step) ends.add(bytes.subarray(at, at + step));
      expect(ends.kept.length).toBeLessThan(2 * 65_536 + step);
      const { head, tail, ...counts } = ends.finish();
      expect([whole.startsWith(head.slice(0, -1)), whole.endsWith(tail.slice(3))]).toEqual([true, true]);
      expect(counts).toEqual({ bytes: bytes.length, lineEnds: times, hasInvalidBytes: false });
    }),
    { numRuns: 50 },
  );
});

describe("capResult", () => {
  test("brings any result down to size, and says when it did", () => {
    const long = fc.tuple(text, fc.nat(200)).map(([piece, times]) => piece.repeat(times));
    const value = fc.oneof(fc.jsonValue(), long, fc.array(long), fc.array(fc.record({ text: long })));
    fc.assert(
      fc.property(fc.dictionary(fc.string(), value), (result) => {
        const capped = capResult(result, 2000);
        expect(size(JSON.stringify(capped))).toBeLessThan(3000);
        expect(capped === result || capped.truncated).toBe(true);
      }),
    );
  });

  test("keeps the shape, the small fields and both ends of a text", () => {
    expect(capResult({ status: 200, content: `start${"x".repeat(100_000)}end` })).toEqual({
      status: 200,
      content: expect.stringMatching(/^startx+\n\[… \d+ bytes cut …\]\nx+end$/),
      truncated: true,
      hint: expect.stringContaining("smaller part"),
    });
  });
});
