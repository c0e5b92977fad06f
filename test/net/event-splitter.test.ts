import fc from "fast-check";
import { expect, test } from "vitest";
import { EventSplitter } from "../../src/net/event-splitter.js";

test("gives the same events wherever the chunks end, and whatever the line ends are", () => {
  const event = fc.array(fc.constantFrom("data: é", "event: a", ": comment"), { minLength: 1 });
  const lengths = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
  const property = fc.property(fc.array(event), fc.constantFrom("\n", "\r\n", "\r"), lengths, (lines, lineEnd, sizes) => {
    const events = lines.map((each) => `${each.join("\n")}\n\n`);
    const bytes = Buffer.from(events.join("").replaceAll("\n", lineEnd));
    const splitter = new EventSplitter("it", 1000);
    const found = [];
    for (let at = 0, n = 0; at < bytes.length; at += sizes[n++ % sizes.length])
      found.push(...splitter.push(bytes.subarray(at, at + sizes[n % sizes.length])));
    expect(found.map((each) => Buffer.from(each, "latin1").toString())).toEqual(events);
  });
  fc.assert(property, { seed: 1 });
});
