import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate, fillText, fillValue, holds, markCut } from "../../src/expressions/evaluate.js";
import { hasLargeInteger } from "../../src/util/json.js";
import { expression } from "../support/workflow.js";

const json = fc.jsonValue().map((value) => JSON.parse(JSON.stringify(value)));
const SEEDED = { seed: 15, numRuns: 200 };

test("null equals only null, and is neither less nor greater than anything", () => {
  const present = fc.oneof(fc.constantFrom(0, "", false, "0", -1), json).filter((value) => value !== null);
  const check = (value) => {
    for (const operator of ["==", "!=", "<", "<=", ">", ">="]) {
      expect(evaluate(`a.missing ${operator} b`, { a: {}, b: value })).toBe(operator === "!=");
      expect(evaluate(`b ${operator} null`, { b: value })).toBe(operator === "!=");
    }
    expect(evaluate("contains(list, null)", { list: [value] })).toBe(false);
    for (const name of ["contains", "startsWith", "endsWith"])
      expect(evaluate(`${name}(b, null) || ${name}(null, b)`, { b: value })).toBe(false);
  };
  fc.assert(fc.property(present, check), SEEDED);
  expect(evaluate("a.missing == null", { a: {} })).toBe(true);
});

test("an empty text is found in no text, but is an item like any other", () => {
  for (const name of ["contains", "startsWith", "endsWith"]) expect(evaluate(`${name}('a', '')`, {})).toBe(false);
  expect(evaluate("contains('a b', ' ') && contains(list, '') && '' == ''", { list: [""] })).toBe(true);
});

test("a missing or empty index picks no item", () => {
  const scope = { list: ["first", "second"], step: { at: 1, blank: " " } };
  const picked = ["step.missing", "''", "step.blank", "step.at"].map((index) => evaluate(`list[${index}]`, scope));
  expect(picked).toEqual([null, null, null, "second"]);
});

test("a whole expression gives any value back unchanged, also through toJSON and fromJSON", () => {
  const check = (value) => {
    fc.pre(!hasLargeInteger(JSON.stringify(value)));
    expect(fillValue([expression("value"), expression("fromJSON(toJSON(value))")], { value })).toEqual([value, value]);
  };
  fc.assert(fc.property(json, check), { ...SEEDED, examples: [[{ a: 1, A: 2, constructor: 3 }]] });
});

test("inside a text, null is empty, a list is JSON, and a value is never read again", () => {
  const scope = { none: null, list: [1, { a: "b" }], text: expression("list") };
  const template = `<${expression("none")}|${expression("list")}|${expression("text")}|${expression("'}}'")}|$${expression("x")}>`;
  expect(fillText(template, scope)).toBe(`<|[1,{"a":"b"}]|${expression("list")}|}}|${expression("x")}>`);
});

test.each([
  ...[
    "'' == ''",
    "'' != 0",
    "'0' == 0",
    "' 2 ' > 1",
    "'a' < 'B'",
    "'1.0' != '1'",
    "true == 'TRUE'",
    "'false' == false",
    "true == 1",
  ],
  ...['fromJSON(\'[1,{"a":true}]\') == fromJSON(\'[1,{"a":"true"}]\')', "contains(fromJSON('[[1],2]'), fromJSON('[1]'))"],
  ...["contains(fromJSON('[\"true\"]'), true)", "fromJSON('[9007199254740993]')[0] == '9007199254740993'"],
])("%s holds", (condition) => expect(evaluate(condition, {})).toBe(true));

test.each([
  ...["'' == 0", "0 == ' '", "'' == false", "'' < 1", "'' >= 0", "null <= null", "true == 'false'", "false == 'no'"],
  ...[
    "contains(fromJSON('[0]'), '')",
    "contains(fromJSON('[null]'), null)",
    "fromJSON('[]') == 0",
    "fromJSON('[]') == fromJSON('{}')",
  ],
  ...["fromJSON('[1,2]') == fromJSON('[2,1]')", "fromJSON('{\"a\":null}') == fromJSON('{\"b\":null}')"],
])("%s does not hold", (condition) => expect(evaluate(condition, {})).toBe(false));

test("a value equals its copy, and equality is the same from both sides", () => {
  const check = (a, b) => {
    expect(evaluate("a == b", { a, b: structuredClone(a) })).toBe(true);
    expect(evaluate("a == b", { a, b })).toBe(evaluate("!(b != a)", { a, b }));
  };
  fc.assert(fc.property(json, json, check), SEEDED);
});

test("an output that was cut can be put into a text, but nothing is decided from it", () => {
  const CUT_MARK = markCut("it is over 1 MB");
  const scope = { step: { stdout: `${CUT_MARK}end`, exit_code: 0 } };
  expect(fillText(`<${expression("step.stdout || 'none'")}>`, scope)).toBe(`<${CUT_MARK}end>`);
  expect(holds("step.exit_code == 0", scope)).toBe(true);
  for (const condition of ["step.stdout", "step.stdout && true", "!step.stdout", "step.stdout != ''", "contains(step.*, 'a')"])
    expect(() => holds(condition, scope)).toThrow("was cut");
  expect(() => fillText(expression("toJSON(step)"), scope)).toThrow("was cut");
});

test("a long id survives fromJSON, and a text with digits is left alone", () => {
  const text = '{"id":-12345678901234567890,"note":"\\" 12345678901234567890","mass":6e23}';
  expect(evaluate("fromJSON(text)", { text })).toEqual({
    id: "-12345678901234567890",
    note: '" 12345678901234567890',
    mass: 6e23,
  });
});
