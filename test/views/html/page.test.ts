import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { renderReport } from "../../../src/views/html/page.js";
import { buildPoints } from "../../../src/views/html/plot.js";
import { launchBrowser } from "../../support/browser.js";
import { buildLongRun, EventBuilder, usage } from "../../support/events.js";
import { has } from "../../support/needs.js";

const MARKUP = `</style></title></pre>"'><script>document.title="run"</script><img src=https://example.invalid/x>&lt;`;
const delegate = (task) => ({ id: task, name: "delegate", arguments: { agent: "helper", task } });

function reportWithMarkup() {
  const error = { kind: "provider", message: MARKUP };
  const markdown = `# ${MARKUP}\n**${MARKUP}** [x](javascript:x) ![y](https://example.invalid/y)\n|a|\n|-|\n|${MARKUP}|\n\`\`\`\n${MARKUP}`;
  const builder = new EventBuilder(MARKUP)
    .call(MARKUP, { [MARKUP]: MARKUP }, { result: { error: MARKUP, hook: MARKUP } }, { text: markdown })
    .call("edit", { path: MARKUP }, { result: {}, diff: `+${MARKUP}` })
    .call("todo", {}, { result: {}, todo: [{ text: MARKUP, status: MARKUP }] })
    .add({ type: "model.switched", from: MARKUP, to: MARKUP, error })
    .compact({ summary: MARKUP });
  builder.events[0].agent = MARKUP;
  return builder.report({ status: "failed", error });
}

test("a turn's cost holds its sub-agents, and the summary and failed attempts before it", () => {
  const builder = new EventBuilder().reply({ cost: 1, input: 500 }).reply({ cost: 2, thread: "main/1.1" });
  builder.compact({ charge: { usage: usage(1), cost: 4 } }).add({ type: "model.discarded", usage: usage(1), cost: 8 });
  builder.reply({ cost: 16, input: 200 }).reply({ cost: 32 }).reply({ cost: null, thread: "main/3.1" });
  expect(buildPoints(builder.events)).toMatchObject([
    { context: 500, cost: 3, isCompacted: true },
    { context: 200, cost: 28, isCompacted: false },
    { cost: null },
  ]);
});

test("the page of a journal that ends after any event shows no missing value", () => {
  const report = reportWithMarkup();
  for (let length = 1; length <= report.events.length; length++)
    expect(renderReport({ ...report, events: report.events.slice(0, length) })).not.toMatch(/undefined|NaN|Infinity|\[object/);
});

test("a run that writes many large files lists them all, and stays small", () => {
  const builder = new EventBuilder().call("write", { path: "binary.png" }, { result: {} });
  const diff = `+${"a line of code ".repeat(4)}\n`.repeat(500);
  for (let n = 0; n < 1000; n++) builder.call("write", { path: `file-${n}` }, { result: {}, diff });
  const page = renderReport(builder.report());
  expect(page.length).toBeLessThan(12_000_000);
  expect(page.split("1 change")).toHaveLength(1002);
});

test("the timeline shows how long each model call and check took", () => {
  const start = (work, label = "scripted") => ({ type: "work.started", work, label });
  const builder = new EventBuilder().add(start("reply")).add({ type: "warning", message: "slow" }).reply({ text: "One." });
  builder
    .add(start("check", "lint"))
    .add(start("check", "test"))
    .add({ type: "review.failed", objection: "check", feedback: "No." });
  builder.add(start("check", "again")).add({ type: "review.passed" });
  builder.add(start("check", "killed")).add({ ...builder.events[0], resumed: true });
  const text = renderReport(builder.report()).replace(/<[^>]+>/g, "");
  expect(text).toContain("Turn 1 at 5s · model took 2s");
  expect(text).toContain("Check lint at 6s · passed · took 1sCheck test at 7s · failed · took 1s");
  expect(text).toContain("Check again at 9s · passed · took 1sCheck killed at 11s · not finished");
  expect(renderReport(new EventBuilder().reply({}).report())).not.toContain("took");
});

test("steering during a check does not hide how the check ended", () => {
  const builder = new EventBuilder().add({ type: "work.started", work: "check", label: "lint" });
  builder.add({ type: "steering.queued", text: "Wait." }).add({ type: "review.passed" });
  expect(renderReport(builder.report()).replace(/<[^>]+>/g, "")).toContain("Check lint at 3s · passed · took 2s");
});

test("a run costs nothing until a call is billed, and a failed attempt without a price makes its cost unknown", () => {
  const builder = new EventBuilder();
  expect(renderReport(builder.report({ cost: null }))).toContain("<dt>Cost</dt><dd>$0.00");
  builder.add({ type: "model.discarded", usage: usage(1), cost: null });
  expect(renderReport(builder.report({ cost: null }))).toContain("<dt>Cost</dt><dd>unknown");
});

describe.skipIf(!has.chromium)("in a browser", () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function open(report, options = {}) {
    const page = await browser.newPage({ offline: true, ...options });
    await page.setContent(renderReport(report));
    return page;
  }

  test("text stays text, and every link stays on the page", async () => {
    expect(renderReport(reportWithMarkup())).not.toMatch(/(src|href)=["']?https?:/);
    const page = await open(reportWithMarkup(), { viewport: { width: 360, height: 700 } });
    expect(await page.locator("script, img, link, [src], a:not([href^='#'])").count()).toBe(0);
    for (const place of ["h1", ".request", ".problem", ".todo", "h4", "strong", "td", ".added", ".compacted"])
      expect(await page.locator(place).first().textContent(), place).toContain(MARKUP);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  });

  test("sub-agents that ran in parallel are each shown inside their call", async () => {
    const builder = new EventBuilder().reply({ calls: [delegate("one"), delegate("two")] });
    builder.agent("helper", "one", "main/1.1").agent("helper", "two", "main/1.2");
    builder.reply({ calls: [delegate("deep")], thread: "main/1.2" }).reply({ text: "From one.", thread: "main/1.1" });
    builder.agent("helper", "deep", "main/1.2/1.1");
    builder.call("edit", { path: "a.txt" }, { result: {}, diff: "@@ -1 +1 @@\n-old\n+new" }, { thread: "main/1.2/1.1" });
    const page = await open(builder.report());
    const change = page.locator("[id='main/1.2'] [id='main/1.2/1.1'] .added");
    expect(await change.isVisible()).toBe(false);
    for (const id of ["main/1.2", "main/1.2/1.1"]) await page.click(`[id='${id}'] > summary`);
    expect([await change.isVisible(), await change.textContent()]).toEqual([true, "+new\n"]);
    expect(await page.textContent("[id='main/1.1']")).toContain("From one.");
    expect(await page.textContent("section:has(h2:text('Written and edited')) summary")).toBe("a.txt 1 change · +1 −1");
  });

  test("an unknown cost is not drawn as zero", async () => {
    const mixed = await open(new EventBuilder().reply({ cost: 0.02 }).reply({ cost: null }).report({ cost: null }));
    const box = (selector) =>
      mixed.locator(selector).evaluate((path) => [path.getBBox().x, path.getBBox().width].map(Math.round));
    expect([await box("path.cost"), await box("path.unknown")]).toEqual([
      [0, 1],
      [1, 1],
    ]);
    const unknown = await open(new EventBuilder().reply({ cost: null }).report({ cost: null }));
    expect(await unknown.textContent("#cost")).toContain("unknown");
    expect(await unknown.textContent("body")).not.toContain("$0");
  });

  test("it follows the reader's choice of light or dark", async () => {
    const page = await open(new EventBuilder().report());
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await background()).toBe("rgb(255, 255, 255)");
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background()).toBe("rgb(13, 17, 23)");
  });

  test("at 2,000 turns it stays small, marks each compaction, and a click on the plot leads to the turn", async () => {
    const report = buildLongRun(2000, "a line of output\n".repeat(1700)).report();
    expect(renderReport(report).length).toBeLessThan(10_000_000);
    const page = await open(report);
    expect([await page.locator(".turn").count(), await page.locator("#context line.compaction").count()]).toEqual([2000, 6]);
    await page.locator("#context .plot").click();
    const target = await page.locator(".turn:target").evaluate((turn) => [turn.id, turn.getBoundingClientRect().top]);
    expect(Math.abs(Number(target[0].replace("turn-", "")) - 1000)).toBeLessThan(10);
    expect(target[1]).toBeLessThan(100);
  });
});
