import { expect, test } from "vitest";
import { renderReport } from "../../src/views/html/page.js";
import { createPaint } from "../../src/views/terminal/paint.js";
import { plainSurface } from "../../src/views/terminal/surface.js";
import { TerminalView } from "../../src/views/terminal/view.js";
import { EventBuilder } from "../support/events.js";
import { BASE } from "../support/in-process.js";
import { Project } from "../support/project.js";
import { expression, submit, VERDICT, WorkflowHarness } from "../support/workflow.js";

const MARKUP = '<img src=x> "] %%{init}%% `a`\u001b[2J';
const STEPS = [
  {
    id: "each",
    for_each: [MARKUP, "bad"],
    env: { A: expression("item") },
    run: '[ "$A" != bad ]; echo "$A"',
    continue_on_error: true,
  },
  { id: "never", if: "false", approve: MARKUP },
  {
    id: "loop",
    until: "steps.ask.output.verdict == 'ok'",
    max_rounds: 3,
    steps: [{ id: "ask", agent: "./judge.yaml", task: "Judge." }],
  },
];

async function run() {
  const replies = ["No call.", submit({ verdict: "changes" }), submit({ verdict: "ok" })];
  const harness = new WorkflowHarness({ steps: STEPS }, { judge: VERDICT }, replies);
  const result = await harness.start();
  return { start: harness.events[0], events: harness.events.filter(({ type }) => type !== "model.delta"), result };
}

test("the terminal shows steps with their items and rounds, and says whose the feedback is", async () => {
  let shown = "";
  const surface = plainSurface((text) => {
    shown += text;
  });
  const view = new TerminalView(surface, createPaint(false, {}), { replies: "whole" });
  for (const event of (await run()).events) view.onEvent(event);
  expect(shown).not.toContain("\u001b");
  expect(shown.replace(/ · [\d.]+m?s/g, "").split("\n")).toEqual(
    expect.arrayContaining([
      "▸ each · 2 items",
      "✘ each · item 2/2 · exit 1, continuing · bad",
      "✘ each · failed, continuing · 1 of 2 items failed",
      "– never · skipped",
      "  judge ask@1 ┆ ↩ odd sent this back to the model:",
      "↻ loop · round 2 of 3",
      "✔ ask · round 2",
    ]),
  );
});

test("in the report, each bar leads to its step, and text stays text", async () => {
  const page = renderReport({ ...(await run()), isRunning: false });
  const targets = [...page.matchAll(/href="#([^"]+)"[^>]*><rect/g)].map(([, id]) => id);
  expect(targets).toEqual(["main/each~1", "main/each~2", "main/loop", "main/ask@1", "main/ask@2"]);
  for (const id of targets) expect(page).toContain(`id="${id}"`);
  expect(page).toContain("2 items · 1 failed");
  expect(page).not.toContain("<img");
});

test("odd explain lists the steps, and draws them with text that stays text", async () => {
  const project = new Project({ "agents/agent.yaml": { steps: STEPS }, "agents/judge.yaml": { ...BASE, ...VERDICT } });
  const explain = (file, ...flags) => project.odd(["explain", `agents/${file}.yaml`, ...flags]);
  const { stdout: text } = await explain("agent");
  expect(text).toMatch(/never: approve <img[\s\S]*if: false[\s\S]*ask: agent judge/);
  expect(text).not.toContain("Model");

  const { stdout: chart } = await explain("agent", "--format", "mermaid");
  expect(chart).toContain("approve #60;img src=x#62; #34;#93; #37;#37;#123;init#125;#37;#37; #96;a#96;");
  const [, first] = chart.match(/(n\d+)\(\["max_rounds 3/);
  const [, last] = chart.match(/(n\d+)\{"until/);
  expect(chart).toContain(`${last} -->|no| ${first}\n`);
  expect(await explain("judge", "--format", "mermaid")).toMatchObject({ code: 2, stderr: expect.stringContaining("workflow") });
});

test("the step chart tells a question from an approval", () => {
  const builder = new EventBuilder();
  for (const [step, kind] of Object.entries({ region: "question", ship: "approve" }))
    builder.add({ type: "step.started", step, kind, position: `main/${step}`, rounds: [] });
  const [, chart] = /<div class="steps">(.*?)<div class="axis/.exec(renderReport(builder.report()));
  expect(chart.replace(/<[^>]+>/g, "")).toMatch(/^region question · .*ship approval · /);
});
