import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { plainText, visibleText } from "../../src/util/plain-text.js";
import { paintFor } from "../../src/views/terminal/paint.js";
import { ReplyLines, replyLines } from "../../src/views/terminal/reply.js";
import { plainSurface } from "../../src/views/terminal/surface.js";
import { TerminalView } from "../../src/views/terminal/view.js";
import { wrap } from "../../src/views/terminal/wrap.js";
import { Story } from "../support/events.js";

const plain = paintFor(false, {});
const colour = paintFor(true, {});
const pieces = fc.constantFrom(
  "\x1b",
  "[",
  "]",
  "2J",
  "0;x",
  "\x07",
  "\x9b",
  "\r",
  "\n",
  "\u202e",
  "**",
  "`",
  "```",
  "# ",
  "a",
  " ",
);
const hostile = fc.array(pieces, { maxLength: 30 }).map((parts) => parts.join(""));
const CONTROL = /[^\P{Cc}\n\t]|\u202e/u;

function told({ events }) {
  let text = "";
  const surface = plainSurface((more) => (text += more));
  const view = new TerminalView(surface, plain, { replies: "whole", showsRequests: true });
  for (const event of events) view.onEvent(event);
  return text;
}

test("no control character reaches the terminal from any field of any event", () => {
  const names = fc.constantFrom("shell", "fetch", "read", "search", "delegate", "other");
  fc.assert(
    fc.property(hostile, names, (text, name) => {
      const error = { kind: "provider", message: text };
      const args = { command: text, path: text, url: text, pattern: text, agent: text, task: { toString: text } };
      const story = new Story(text)
        .call(name, args, { result: { stdout: text, status: text, exit_code: text, hook: text } }, { text })
        .call(text, args, { result: { error: text } })
        .call("edit", args, { result: {}, diff: text })
        .call("todo", {}, { result: {}, todo: [{ text, status: "pending" }] })
        .agent(text, text, "main/1.1")
        .add({ type: "warning", message: text }, "main/1.1")
        .add({ type: "model.switched", from: text, to: text, error })
        .add({ type: "review.failed", objection: "check", feedback: text });
      expect(told(story)).not.toMatch(CONTROL);
    }),
  );
});

test("visible text has no control character, and as JSON is the same value", () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(visibleText(text)).not.toMatch(CONTROL);
      expect(JSON.parse(visibleText(JSON.stringify(text)))).toBe(text);
    }),
  );
  expect(plainText("\x1b[1;31ma\x1b(B\x1b[m\x1b]8;;http://x\x1b\\b\tc\r\n")).toBe("ab\tc\n");
});

test("sub-agents side by side are told apart, and a result names its call again", () => {
  const call = { id: "1", name: "shell", arguments: { command: "ls" } };
  const story = new Story().agent("finder", "A", "main/1.1").agent("finder", "B", "main/1.2/1.1");
  story.add({ type: "tool.started", call }, "main/1.1").add({ type: "tool.started", call }, "main/1.2/1.1");
  story.add({ type: "tool.ended", callId: "1", name: "shell", result: { stdout: "a.txt" } }, "main/1.1");
  expect(told(story).split("\n").slice(2, -1)).toEqual([
    "  finder 1.1 ┆ ● shell ls",
    "  finder 1.2/1.1 ┆ ● shell ls",
    "  finder 1.1 ┆ ↳ shell ls",
    "  finder 1.1 ┆   │ a.txt",
  ]);
});

test("long output shows both ends", () => {
  const stdout = Array.from({ length: 100 }, (_, n) => n + 1).join("\n");
  const text = told(new Story().call("shell", { command: "seq 100" }, { result: { stdout, timed_out: true } }));
  expect(text).toMatch(/│ 1\n.*│ … 90 more lines\n.*│ 100\n {2}│ timed out\n$/s);
});

describe("a reply", () => {
  test("gives the same lines however it is cut into deltas", () => {
    fc.assert(
      fc.property(fc.array(hostile), (deltas) => {
        const reply = new ReplyLines(colour);
        const lines = [...deltas.flatMap((text) => reply.push({ type: "text", text })), ...reply.flush()];
        expect(lines).toEqual(replyLines(deltas.join(""), colour));
      }),
    );
  });

  test.each([
    ["- **bold**, *slanted*, `code` and [a link](https://example.com)", "• bold, slanted, code and a link (https://example.com)"],
    ["2 * 3 * 4, 2 ** 3 ** 4, a*b*c, src/**/*.ts, handlers[0](event)", undefined],
    ["````md\n```js\n# **as it is**\n```\n````", undefined],
    ["```\n- code\n```\n## Heading\n> said", "```\n- code\n```\nHeading\n▎ said"],
  ])("shows %j", (text, shown = text) => {
    expect(plainText(replyLines(text, colour).join("\n"))).toBe(`\n${shown}`);
  });
});

describe("wrapping", () => {
  test("keeps clear of a bullet or a bar, and counts wide characters twice", () => {
    expect(wrap("• one two three four", 12, plain).map((row) => row.trimEnd())).toEqual(["• one two", "  three four"]);
    expect(wrap("  │ one two three", 12, plain).map((row) => row.trimEnd())).toEqual(["  │ one two", "  │ three"]);
    expect(wrap("日本語日本語", 8, plain)).toEqual(["日本語日", "本語"]);
  });

  test("a long line keeps its words whole, its rows full and its colour", () => {
    expect(wrap("日本語".repeat(1000), 12, plain)).toEqual(Array(500).fill("日本語日本語"));
    const rows = wrap(colour.red("seventy ".repeat(300)), 24, colour);
    expect(rows).toEqual(Array(100).fill(colour.red("seventy ".repeat(3))));
  });

  test("loses no character, and fills no row beyond the width", () => {
    const words = fc.array(fc.stringMatching(/^[a-z]{0,30}$/), { maxLength: 20 });
    fc.assert(
      fc.property(
        fc.constantFrom("", "• ", "  │ ", "    12. "),
        words,
        fc.integer({ min: 4, max: 60 }),
        (start, some, columns) => {
          const rows = wrap(start + colour.red(some.join(" ")), columns, colour).map(plainText);
          expect(rows.filter((row) => row.length > columns)).toEqual([]);
          expect(rows.join("").replace(/[^a-z]/g, "")).toBe(some.join(""));
        },
      ),
    );
  });
});

test.each([
  [true, {}, true],
  [true, { NO_COLOR: "1", FORCE_COLOR: "1" }, false],
  [true, { TERM: "dumb" }, false],
  [false, {}, false],
  [false, { FORCE_COLOR: "1" }, true],
])("colour, where a terminal is %s and the variables are %j, is %s", (isTerminal, env, expected) => {
  expect(paintFor(isTerminal, env).isColorSupported).toBe(expected);
});
