import { expect, onTestFinished, test } from "vitest";
import { updateDrafts } from "../../../src/views/html/site/run-page.js";
import { serveApi, TOKEN } from "../../support/api.js";
import { launchBrowser } from "../../support/browser.js";
import { has } from "../../support/needs.js";
import { Project } from "../../support/project.js";

test("each thread has its own draft, which a retry or the whole reply ends", () => {
  const drafts = new Map();
  const write = (thread, text, type = "text") => updateDrafts(drafts, { type: "model.delta", thread, delta: { type, text } });
  write("main", "Hmm.", "thinking");
  write("main", "One");
  write("main/1.1", "Other");
  updateDrafts(drafts, { type: "steering.queued", thread: "main" });
  write("main", " two");
  expect(Object.fromEntries(drafts)).toEqual({ main: "One two", "main/1.1": "Other" });
  updateDrafts(drafts, { type: "model.retrying", thread: "main" });
  updateDrafts(drafts, { type: "model.replied", thread: "main/1.1" });
  expect(drafts.size).toBe(0);
});

test("the draft of a sub-agent that was interrupted ends with the run", () => {
  const drafts = new Map([["main/1.1", "Half"]]);
  updateDrafts(drafts, { type: "run.ended", thread: "main" });
  expect(drafts.size).toBe(0);
});

test("a draft holds no part of a secret, and no control sequence", async () => {
  const secret = "dummy-deploy-value-51c9e07b";
  const project = new Project();
  const text = `It is ${secret}, \u001b[2Jso \u202eagain: ${secret.slice(0, -3)}`;
  await project.agent([{ text, breaks: "hang" }], { tools: ["shell"], sandbox: { env: ["DEPLOY_TOKEN"] } });
  const api = await serveApi(project, { env: { DEPLOY_TOKEN: secret } });
  const id = await api.start();
  const readPage = async () => (await api.get(`/runs/${id}`)).text;
  await expect.poll(readPage, { timeout: 30_000 }).toContain("It is [redacted], so again:");
  expect(await readPage()).not.toContain("dummy-deploy");
});

test.skipIf(!has.chromium)("the page of a run shows a reply before it is whole, as text, and drops it on a cancel", async () => {
  const project = new Project();
  await project.agent([{ text: "The **first** words <img src=x> of a reply.", breaks: "hang" }], { tools: [] });
  const api = await serveApi(project);
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${api.origin}/runs/${await api.start()}?token=${TOKEN}`);

  const draft = page.locator("#draft-main");
  await draft.getByText("The first words <img src=x>").waitFor();
  expect(await draft.locator("strong").innerText()).toBe("first");
  expect(await page.locator("dd").last().innerText()).toBe("$0.00");
  expect(await page.getByText("odd cases").count()).toBe(0);
  await page.getByRole("button", { name: "Cancel run" }).click();
  await draft.waitFor({ state: "detached" });
});
