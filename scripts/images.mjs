// Makes docs/images from the built product: `node scripts/images.mjs`. The report's picture needs `chromium` on PATH.
import { execFile } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const node = (args, env) => promisify(execFile)(process.execPath, args, { env: { PATH: process.env.PATH, ...env } });

const CELL = { width: 8.43, height: 19 };
const PADDING = 20;
const COLOURS = { 31: "#ff7b72", 32: "#3fb950", 33: "#d29922", 34: "#58a6ff", 35: "#bc8cff", 36: "#56d4dd" };

/** The pieces of a line, each with the SVG attributes for its colours. */
function findSpans(line) {
  let weight = "";
  let colour = "";
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it reads a terminal's colours
  return line.split(/\x1b\[(\d+)m/).flatMap((part, index) => {
    if (index % 2 === 0) return part ? { text: part, attributes: weight + colour } : [];
    weight = { 1: ' font-weight="bold"', 2: ' fill-opacity=".65"', 22: "" }[part] ?? weight;
    colour = COLOURS[part] ? ` fill="${COLOURS[part]}"` : part === "39" ? "" : colour;
    return [];
  });
}

function terminalSvg(output) {
  const rows = output.trimEnd().split("\n").map(findSpans);
  const columns = Math.max(...rows.map((spans) => spans.map(({ text }) => text).join("").length));
  const size = [Math.ceil(columns * CELL.width) + 2 * PADDING, rows.length * CELL.height + 2 * PADDING];
  const escaped = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  const texts = rows.flatMap((spans, row) => {
    const inner = spans.map(({ text, attributes }) => `<tspan${attributes}>${escaped(text)}</tspan>`).join("");
    return inner ? `<text x="${PADDING}" y="${PADDING + 14 + row * CELL.height}" xml:space="preserve">${inner}</text>` : [];
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${size[0]}" height="${size[1]}" viewBox="0 0 ${size.join(" ")}">
<title>The output of npm start</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#e6edf3">
${texts.join("\n")}
</g>
</svg>
`;
}

async function drawDemo() {
  const { stdout } = await node(["scripts/demo.mjs"], { FORCE_COLOR: "1" });
  const [run] = stdout.split("\nTo continue with");
  fs.writeFileSync("docs/images/run.svg", terminalSvg(`\x1b[2m$\x1b[22m \x1b[1mnpm start\x1b[22m\n\n${run}`));
}

const plan = (status) => ["Find why the tests fail", "Fix sum.js", "Run the tests"].map((text) => ({ text, status }));
const REPLIES = [
  ["I'll run the tests to see what fails.", "shell", { command: "npm test --silent" }],
  ["", "todo", { items: plan("pending") }],
  ["", "delegate", { agent: "self", task: "Read sum.js and say what is wrong." }],
  ["", "read", { path: "sum.js" }],
  ["The loop starts at index 1."],
  ["", "edit", { path: "sum.js", old_text: "let i = 1", new_text: "let i = 0" }],
  ["", "shell", { command: "npm test --silent" }],
  ["", "todo", { items: plan("done") }],
  ["`sum` skipped its first number. The loop in `sum.js` now starts at 0, and **all three tests pass**."],
];

/** Sends no usage, so that odd counts the tokens itself. */
function scriptedModel() {
  return http.createServer((request, response) => {
    const [content, name, args] = REPLIES.shift();
    const tool_calls = name && [{ index: 0, id: `call_${REPLIES.length}`, function: { name, arguments: JSON.stringify(args) } }];
    const choices = [{ index: 0, delta: { content, tool_calls }, finish_reason: name ? "tool_calls" : "stop" }];
    request.resume();
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
  });
}

async function photographReport(folder) {
  const [root, agent, report] = ["root", "coder.yaml", "run.html"].map((name) => path.join(folder, name));
  const server = scriptedModel().listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  fs.cpSync("agents/fixtures/broken-sum", root, { recursive: true });
  const provider = { name: "llamacpp", base_url: `http://127.0.0.1:${server.address().port}/v1` };
  const model = { id: "scripted", price: { input: 3, output: 15 } };
  fs.writeFileSync(agent, JSON.stringify({ extends: path.resolve("agents/coder.yaml"), provider, model, agents: ["self"] }));
  await node(["dist/odd.cjs", "run", agent, "The tests fail. Make them pass.", "--root", root], { ODD_HOME: folder });
  await node(["dist/odd.cjs", "show", "last", "--html", report], { ODD_HOME: folder });

  const executablePath = process.env.PATH.split(path.delimiter)
    .map((each) => path.join(each, "chromium"))
    .find((file) => fs.existsSync(file));
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 900, height: 1120 }, offline: true });
  await page.goto(pathToFileURL(report).href);
  await page.screenshot({ path: "docs/images/report.png" });
  await browser.close();
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "odd-images-"));
try {
  await drawDemo();
  await photographReport(folder);
} finally {
  fs.rmSync(folder, { recursive: true, force: true });
}
