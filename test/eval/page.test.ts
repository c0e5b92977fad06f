import { expect, onTestFinished, test } from "vitest";
import { PRICED } from "../support/batch.js";
import { launchBrowser } from "../support/browser.js";
import { EvalProject, getCaseNumber } from "../support/eval.js";

const MARKUP = '<img src="http://127.0.0.1:9/x"><script>document.title = "ran"</script>';

test("the page plots each arm, and shows the answers of a changed case side by side, as text", async () => {
  const project = new EvalProject();
  const script = (request) => ({
    text: request.body.model === "other" && getCaseNumber(request) === 1 ? MARKUP : "yes",
    usage: { input: 10, output: 1 },
  });
  await project.setUp(script, {}, PRICED);
  expect(await project.eval("--model", "other", "--html", "page.html")).toMatchObject({ code: 0 });

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const loaded = [];
  page.on("request", (request) => loaded.push(request.url()));
  await page.goto(`file://${project.path("page.html")}`);
  expect(await page.locator(".mark title").allTextContents()).toEqual([
    expect.stringMatching(/^current: 1\.00 \(0\.29 to 1\.00\)/),
    expect.stringMatching(/^other: 0\.67 /),
  ]);
  const changed = page.locator("details.call").first();
  await changed.locator("summary").click();
  const answers = await changed.locator(".answers pre").all();
  expect(await Promise.all(answers.map((answer) => answer.innerText()))).toEqual(["yes", MARKUP]);
  const [left, right] = await Promise.all(answers.map((answer) => answer.boundingBox()));
  expect([left.y === right.y, left.x + left.width <= right.x]).toEqual([true, true]);
  expect([await page.title(), loaded.length]).toEqual(["agents/agent.eval.yaml", 1]);
});
