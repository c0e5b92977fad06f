import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { plainText, visibleText } from "../../src/util/plain-text.js";
import { createPaint } from "../../src/views/terminal/paint.js";
import { ReplyLines, replyLines } from "../../src/views/terminal/reply.js";
import { plainSurface } from "../../src/views/terminal/surface.js";
import { table } from "../../src/views/terminal/table.js";
import { TerminalView } from "../../src/views/terminal/view.js";
import { truncateToWidth } from "../../src/views/terminal/width.js";
import { wrap } from "../../src/views/terminal/wrap.js";
import { EventBuilder } from "../support/events.js";

const plain = createPaint(false, {});
const colour = createPaint(true, {});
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
  "|",
  "\n|a|\n|-|\n",
  "a",
  " ",
);
const controlText = fc.array(pieces, { maxLength: 30 }).map((parts) => parts.join(""));
const CONTROL = /[^\P{Cc}\n\t]|\u202e/u;

function render({ events }) {
  let text = "";
  const surface = plainSurface((more) => (text += more));
  const view = new TerminalView(surface, plain, { replies: "whole", showsRequests: true });
  for (const event of events) view.onEvent(event);
  return text;
}

test("no control character reaches the terminal from any field of any event", () => {
  const names = fc.constantFrom("shell", "fetch", "read", "search", "delegate", "other");
  fc.assert(
    fc.property(controlText, names, (text, name) => {
      const error = { kind: "provider", message: text };
      const args = { command: text, path: text, url: text, pattern: text, agent: text, task: { toString: text } };
      const builder = new EventBuilder(text)
        .call(name, args, { result: { stdout: text, status: text, exit_code: text, hook: text } }, { text })
        .call(text, args, { result: { error: text } })
        .call("edit", args, { result: {}, diff: text })
        .call("todo", {}, { result: {}, todo: [{ text, status: "pending" }] })
        .agent(text, text, "main/1.1")
        .add({ type: "warning", message: text }, "main/1.1")
        .add({ type: "model.switched", from: text, to: text, error })
        .add({ type: "review.failed", objection: "check", feedback: text });
      expect(render(builder)).not.toMatch(CONTROL);
    }),
  );
});

test("visible text has no control character, and as JSON is the same value", () => {
  fc.assert(
    fc.property(controlText, (text) => {
      expect(visibleText(text)).not.toMatch(CONTROL);
      expect(JSON.parse(visibleText(JSON.stringify(text)))).toBe(text);
    }),
  );
  expect(plainText("\x1b[1;31ma\x1b(B\x1b[m\x1b]8;;http://x\x1b\\b\tc\r\n")).toBe("ab\tc\n");
});

test("sub-agents in parallel have different prefixes, and a result names its call again", () => {
  const call = { id: "1", name: "shell", arguments: { command: "ls" } };
  const builder = new EventBuilder().agent("finder", "A", "main/1.1").agent("finder", "B", "main/1.2/1.1");
  builder.add({ type: "tool.started", call }, "main/1.1").add({ type: "tool.started", call }, "main/1.2/1.1");
  builder.add({ type: "tool.ended", callId: "1", name: "shell", result: { stdout: "a.txt" } }, "main/1.1");
  expect(render(builder).split("\n").slice(2, -1)).toEqual([
    "  finder 1.1 ┆ ● shell ls",
    "  finder 1.2/1.1 ┆ ● shell ls",
    "  finder 1.1 ┆ ↳ shell ls",
    "  finder 1.1 ┆   │ a.txt",
  ]);
});

test("long output shows both ends", () => {
  const stdout = Array.from({ length: 100 }, (_, n) => n + 1).join("\n");
  const text = render(new EventBuilder().call("shell", { command: "seq 100" }, { result: { stdout, timed_out: true } }));
  expect(text).toMatch(/│ 1\n.*│ … 90 more lines\n.*│ 100\n {2}│ timed out\n$/s);
});

describe("a reply", () => {
  test("gives the same lines however it is cut into deltas", () => {
    fc.assert(
      fc.property(fc.array(controlText), (deltas) => {
        const reply = new ReplyLines(colour);
        const lines = [...deltas.flatMap((text) => reply.push({ type: "text", text })), ...reply.flush()];
        expect(lines).toEqual(replyLines(deltas.join(""), colour));
      }),
    );
  });

  test("wraps the long cells of a table that is wider than the terminal", () => {
    expect(replyLines("| 名 | Meaning |\n|-|-|\n| a | one two three four |", colour, 16).map(plainText)).toEqual([
      "",
      "名 │ Meaning",
      "───┼───────────",
      "a  │ one two",
      "   │ three four",
    ]);
  });

  test("shows the rows of a table while they arrive, and prints a long table before its end", () => {
    const reply = new ReplyLines(colour);
    reply.push({ type: "text", text: "| a |\n|-|\n| 1 |\n| 2" });
    expect(reply.preview()).toEqual(["| a |", "|-|", "| 1 |", "| 2"]);
    const printed = reply.push({ type: "text", text: ` |\n${"| 3 |\n".repeat(248)}` });
    expect([printed.length, reply.flush().length]).toEqual([202, 50]);
  });

  test.each([">", "- ", "*a ", "[", "**_"])("keeps the text after 20,000 times %j", (mark) => {
    expect(replyLines(`${mark.repeat(20_000)}end`, colour).join("")).toContain("end");
  });

  test.each([
    ["- **bold**, *slanted*, `code` and [a link](https://example.com)", "• bold, slanted, code and a link (https://example.com)"],
    ["2 * 3 * 4, 2 ** 3 ** 4, a*b*c, src/**/*.ts, handlers[0](event)", undefined],
    ["__init__.py, src/**/*.ts and lib/**/*.ts, C:\\me\\.config, <b>a</b> &amp; https://example.com/a_b_", undefined],
    ["[hidden]: https://example.com\n<!-- and this -->\nls | wc\nps | wc", undefined],
    ["1. one\n2. ~~two~~\n   - [x] 这是**重点**", "1. one\n2. two\n   • [x] 这是重点"],
    [
      "| 名称 | n |\n|---|--:|\n| `a\\|b` | 1 |\n| 代码审查 | 200 |\nafter",
      "名称     │   n\n─────────┼────\na|b      │   1\n代码审查 │ 200\nafter",
    ],
    [`${"| wide ".repeat(15)}|\n${"|-".repeat(15)}|`, undefined],
    ["| a | b |\n|-|-|\n| ls | wc | kept |", "a  │ b\n───┼──────────\nls │ wc | kept"],
    ["````md\n```js\n# **as it is**\n```\n````", undefined],
    ["```\n- code\n```\n## Heading\n> said", "```\n- code\n```\nHeading\n▎ said"],
  ])("shows %j", (text, shown = text) => {
    expect(plainText(replyLines(text, colour).join("\n"))).toBe(`\n${shown}`);
  });
});

test("columns and shortened text are measured in terminal columns", () => {
  expect(
    table([
      ["代码", "a"],
      ["e\u0301👍", "b"],
      [colour.red("x"), "c"],
    ]).map(plainText),
  ).toEqual(["代码  a", "e\u0301👍   b", "x     c"]);
  expect([truncateToWidth("代码审查", 8), truncateToWidth("代码审查", 7), truncateToWidth("abcdef", 4)]).toEqual([
    "代码审查",
    "代码审…",
    "abc…",
  ]);
});

describe("wrapping", () => {
  test("indents rows after a bullet or a bar, and counts wide characters twice", () => {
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
  expect(createPaint(isTerminal, env).isColorSupported).toBe(expected);
});
