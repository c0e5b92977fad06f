import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate, fillText, fillValue } from "../../src/expressions/evaluate.js";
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
  };
  fc.assert(fc.property(present, check), SEEDED);
  expect(evaluate("a.missing == null", { a: {} })).toBe(true);
});

test("a whole expression gives any value back unchanged, also through toJSON and fromJSON", () => {
  const check = (value) => {
    expect(fillValue([expression("value"), expression("fromJSON(toJSON(value))")], { value })).toEqual([value, value]);
  };
  fc.assert(fc.property(json, check), { ...SEEDED, examples: [[{ a: 1, A: 2, constructor: 3 }]] });
});

test("inside a text, null is empty, a list is JSON, and a value is never read again", () => {
  const scope = { none: null, list: [1, { a: "b" }], text: expression("list") };
  const template = `<${expression("none")}|${expression("list")}|${expression("text")}|${expression("'}}'")}|$${expression("x")}>`;
  expect(fillText(template, scope)).toBe(`<|[1,{"a":"b"}]|${expression("list")}|}}|${expression("x")}>`);
});
