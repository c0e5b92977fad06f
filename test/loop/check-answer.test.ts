import { describe, expect, test } from "vitest";
import { Rig } from "../support/in-process.js";
import { call } from "../support/model.js";

const cut = (text) => ({ text, stop: "length" });

describe("a reply that is cut off or empty", () => {
  test("is joined with its continuation", async () => {
    expect((await new Rig([cut("One, tw"), {}, cut("o, thr"), "ee."]).go()).text).toBe("One, two, three.");
  });

  test("has none of its calls run, and its words are no part of the answer", async () => {
    const rig = new Rig([{ ...cut("Writing."), ...call("write", { path: "a", content: "" }) }, "Done."]);
    expect([(await rig.go()).text, rig.exists("root/a")]).toEqual(["Done.", false]);
    expect(rig.requests[1].last).toContain("not run");
  });

  test.each([cut("x"), {}, { text: " \n" }])("%j fails the run after its attempts", async (reply) => {
    const rig = new Rig(() => reply, { limits: { attempts: 2 } });
    expect([(await rig.go()).error.kind, rig.requests.length]).toEqual(["output", 3]);
  });

  test("counts only in a row", async () => {
    const rig = new Rig([{}, call("list"), {}, call("list"), {}, "Done."], { limits: { attempts: 1 } });
    expect((await rig.go()).status).toBe("done");
  });
});

describe("output", () => {
  const output = { type: "object", properties: { verdict: { enum: ["ok", "changes"] } }, required: ["verdict"] };
  const OK = { verdict: "ok" };

  test.each([call("submit", OK), '{"verdict":"ok"}', '```json\r\n{"verdict":"ok"}\r\n```'])("%j ends the run", async (reply) => {
    expect(await new Rig([reply], { output, limits: { turns: 1 } }).go()).toMatchObject({ status: "done", output: OK });
  });

  test("anything else goes back with the reason, until the attempts are used up", async () => {
    const rig = new Rig(["Fine.", "{}", call("submit", { verdict: "no" }), "Fine.", call("submit", OK)], { output });
    expect(await rig.go()).toMatchObject({ status: "failed", output: null, error: { kind: "output" } });
    const told = ["prose", 'must have "verdict"', "must be one of"].map((text) => expect.stringContaining(text));
    expect(rig.requests.slice(1).map(({ last }) => last)).toEqual(told);
    expect((await rig.resume()).output).toEqual(OK);
  });

  test.each([
    [{ type: "boolean" }, false],
    [{ enum: ["a", "b"] }, "b"],
    [{ anyOf: [{ type: "string" }, { type: "number" }] }, 0],
    [{ type: "array", items: { $ref: "#/$defs/n" }, $defs: { n: { type: "number" } } }, [1]],
    [{ type: "array", items: { $ref: "#" } }, [[], [[]]]],
  ])("%j is no object, and is submitted as `value`", async (output, value) => {
    expect(await new Rig([call("submit", { value })], { output }).go()).toMatchObject({ status: "done", output: value });
  });

  test("without it, a tool named submit may fail as often as any other", async () => {
    const rig = new Rig([call("submit"), call("submit"), "Done."], { limits: { attempts: 1 } });
    expect((await rig.go()).status).toBe("done");
  });

  test("a failing check takes back what was submitted", async () => {
    const script = [call("submit", { verdict: "changes" }), call("write", { path: "fixed", content: "" }), call("submit", OK)];
    expect((await new Rig(script, { output, checks: ["test -e fixed"] }).go()).output).toEqual(OK);
  });
});

describe("checks", () => {
  test("run in order up to the first that fails, and fail the run in the end", async () => {
    const checks = ["echo 1 >> log", "echo still red >&2; false", "echo 3 >> log"];
    const rig = new Rig([{}, "Done.", {}, "Done."], { checks, limits: { attempts: 2 } });
    expect((await rig.go()).error).toEqual({ kind: "check", message: expect.stringContaining("still red") });
    expect([rig.read("root/log"), rig.requests[2].last]).toEqual(["1\n1\n", expect.stringContaining("still red")]);
  });

  test("one that hangs fails at its timeout", async () => {
    const rig = new Rig(["Done."], { checks: [{ run: "sleep 100", timeout: "100ms" }], limits: { attempts: 1 } });
    expect((await rig.go()).error.message).toContain("this check's timeout");
  });

  test("one that the time limit cuts short is not held against the model, and runs again on resume", async () => {
    const checks = ["test -e quick || sleep 100"];
    const rig = new Rig(["Done."], { checks, limits: { time: "1s" } });
    expect((await rig.go()).error.kind).toBe("time");
    rig.write({ "root/quick": "" });
    rig.declare({ checks });
    expect([(await rig.resume()).text, rig.ofType("review.failed")]).toEqual(["Done.", []]);
  });
});

test("open items of the plan are recalled once for each message", async () => {
  const items = [
    { text: "finished", status: "done" },
    { text: "left over", status: "in_progress" },
  ];
  const rig = new Rig([call("todo", { items }), "Early.", "Final.", "Early.", "Final again."], { tools: ["todo"] });
  expect((await rig.go()).text).toBe("Final.");
  expect(rig.requests[2].last).toMatch(/open:\n- left over\nFinish/);
  expect((await rig.resume({ message: "More." })).text).toBe("Final again.");
});
