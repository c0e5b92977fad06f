import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { EndsCollector } from "../../src/core/ends.js";
import { namesSecret, Redactor } from "../../src/core/redact.js";
import { cleanOutput, cutOutput } from "../../src/tools/run-command.js";

function makeRedactor(...secrets) {
  const redactor = new Redactor();
  for (const secret of secrets) redactor.add(secret);
  return redactor;
}

function splitAt(whole, cuts) {
  const sorted = [0, ...cuts.map((cut) => cut % (whole.length + 1)).sort((a, b) => a - b), whole.length];
  return sorted.slice(1).map((end, index) => whole.slice(sorted[index], end));
}

// Few letters, so that secrets often overlap each other and the text around them.
const letters = (limits) => fc.string({ unit: fc.constantFrom("1", "2", ".", "€"), ...limits });
const secrets = fc.array(letters({ minLength: 8, maxLength: 12 }), { minLength: 1, maxLength: 3 });
const secretsAndText = secrets.chain((list) =>
  fc.tuple(
    fc.constant(list),
    fc.array(fc.oneof(letters({}), fc.constantFrom(...list))).map((parts) => parts.join("")),
  ),
);

describe("text", () => {
  test.each([
    ["postgres", 'import postgres from "postgres"; PASSWORD=[redacted]'],
    ["elevenchars", 'import elevenchars from "elevenchars"; PASSWORD=[redacted]'],
    ["twelveletter", 'import [redacted] from "[redacted]"; PASSWORD=[redacted]'],
    ["postgres1", 'import [redacted] from "[redacted]"; PASSWORD=[redacted]'],
  ])("keeps a short word, except after its variable's name: %s", (value, shown) => {
    const redactor = new Redactor();
    redactor.addVariable("PASSWORD", value);
    expect(redactor.text(`import ${value} from "${value}"; PASSWORD=${value}`)).toBe(shown);
  });

  test("holds no secret afterwards, and a second pass changes nothing", () => {
    fc.assert(
      fc.property(secretsAndText, ([list, text]) => {
        const redactor = makeRedactor(...list);
        const shown = redactor.text(text);
        for (const secret of list) expect(shown).not.toContain(secret);
        expect(redactor.text(shown)).toBe(shown);
      }),
    );
  });

  test.each([
    ["a short value stays", ["1234567"], "1234567", "1234567"],
    ["the longer of two wins", ["abcdefg1", "abcdefg1-ijkl"], "abcdefg1-ijkl", "[redacted]"],
    ["signs are not a pattern", ["a.c$(e)*\\g"], "a.c$(e)*\\g abc$(e)*\\g", "[redacted] abc$(e)*\\g"],
    ["as JSON writes it", ['pass"word\\1'], JSON.stringify('pass"word\\1'), '"[redacted]"'],
    ["one line of several", ["first-line\r\nsecond-line"], "2: second-line", "2: [redacted]"],
  ])("%s", (_, list, text, shown) => expect(makeRedactor(...list).text(text)).toBe(shown));
});

test("a value is redacted at every depth", () => {
  expect(makeRedactor("abcdefg1").value({ a: [{ b: "abcdefg1" }, 1, null] })).toEqual({ a: [{ b: "[redacted]" }, 1, null] });
});

test.each([
  ["a text", { a: [{ b: "abcdefg1" }] }],
  ["a key", { tokens: { abcdefg1: true } }],
  ["an object that writes its own JSON", { page: new URL("https://example.com/?key=abcdefg1") }],
])("an event whose only secret is in %s is redacted", (_, result) => {
  expect(JSON.stringify(makeRedactor("abcdefg1").event({ type: "tool.ended", result }))).not.toContain("abcdefg1");
});

test("an event keeps no secret in its reasoning, and no signature that redaction would void", () => {
  const signed = (text) => ({ type: "thinking", text, native: { type: "thinking", thinking: text, signature: "x" } });
  const encrypted = (text) => ({
    type: "thinking",
    text,
    native: { type: "reasoning", summary: [{ text }], encrypted_content: "x" },
  });
  const images = [{ type: "image", mimeType: "image/png", data: "abcdefg1" }];
  expect(makeRedactor("abcdefg1").event({ content: [signed("Hm."), signed("abcdefg1"), encrypted("abcdefg1")], images })).toEqual(
    {
      content: [signed("Hm."), { type: "thinking", text: "[redacted]" }, encrypted("[redacted]")],
      images,
    },
  );
});

describe("a stream", () => {
  test("gives what the whole text would, wherever its chunks end", () => {
    fc.assert(
      fc.property(secretsAndText, fc.array(fc.nat()), ([list, text], cuts) => {
        const redactor = makeRedactor(...list);
        const stream = redactor.stream();
        const shown = splitAt(text, cuts).map((piece) => stream.push(piece));
        expect(shown.join("") + stream.flush()).toBe(redactor.text(text));
      }),
    );
  });

  test("holds back only what may begin a secret", () => {
    const stream = makeRedactor("sk-12345678").stream();
    expect([stream.push("use sk-1"), stream.push("0 now"), stream.flush()]).toEqual(["use ", "sk-10 now", ""]);
  });
});

test("no cut of a long output leaves a part of a secret", () => {
  const secret = "QWERTYUIOPASDFGHJKLZXCVBNM";
  // A text of nothing but secrets shrinks so much that the edges of what was kept come into view.
  const shape = fc.record({ lead: fc.nat(30), gap: fc.nat(3), times: fc.nat(9000), most: fc.integer({ min: 10, max: 70_000 }) });
  fc.assert(
    fc.property(shape, fc.array(fc.nat()), ({ lead, gap, times, most }, cuts) => {
      const text = "x".repeat(lead) + (secret + "y".repeat(gap)).repeat(times);
      const ends = new EndsCollector();
      for (const piece of splitAt(text, cuts)) ends.add(Buffer.from(piece));
      expect(/[A-Z]/.test(cutOutput(cleanOutput(ends.finish(), makeRedactor(secret)), most).text)).toBe(false);
    }),
  );
});

test("only a whole word in a name marks it as a secret", () => {
  const secret = ["API_KEY", "npm_token", "GH_PAT", "DB_PASS", "clientSecret", "PASSWORD", "KEY2"];
  expect([...secret, "PATH", "KEYBOARD", "MONKEY", "BYPASS", "TOKENIZER"].filter(namesSecret)).toEqual(secret);
});
