// Times odd on large inputs, and on a tenth of each, to show what grows faster than its work. Build first.
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { inScratch, inTurns, timeNode } from "./measure.mjs";
import { ODD } from "./runners.mjs";

const event = (delta, reason = null) => `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: reason }] })}\n\n`;
const say = (...pieces) => `${pieces.map((content) => event({ content })).join("")}${event({}, "stop")}`;
const toolCall = ([name, args], index) => ({ index, id: "call", function: { name, arguments: JSON.stringify(args) } });
const call = (...calls) => event({ tool_calls: calls.map(toolCall) }, "tool_calls");

/** Runs odd against a model that gives these replies. Returns the time before the first request, and after each reply. */
async function measureWaits(scratch, replies, command = (agent) => ["run", agent, "Go."]) {
  const marks = [];
  const server = http.createServer(async (request, response) => {
    const reply = replies[marks.push(performance.now()) - 1];
    const last = JSON.parse(Buffer.concat(await request.toArray())).messages.at(-1);
    if (last.role === "tool" && JSON.parse(last.content).error) throw new Error(last.content);
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`${reply}data: [DONE]\n\n`);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const provider = { name: "openai", base_url: `http://127.0.0.1:${server.address().port}/v1` };
  const agent = { provider, model: "instant", tools: ["shell", "filesystem"], limits: { turns: 1000 }, compaction: false };
  const { began, wall } = await timeNode([ODD, ...command(scratch.write("agent.yaml", JSON.stringify(agent)))], scratch);
  server.close();
  return [...marks, began + wall].map((mark, n) => mark - (marks[n - 1] ?? began));
}

const CASES = {
  "A root of 100,000 files"(scratch, share) {
    for (let n = 0; n < 100_000 * share; n++) {
      const folder = path.join(scratch.root, `part-${Math.floor(n / 100)}`);
      if (n % 100 === 0) fs.mkdirSync(folder);
      fs.writeFileSync(path.join(folder, `${n}.txt`), `This is file ${n}.\n`.repeat(20));
    }
    const command = call(["shell", { command: "true" }]);
    const replies = [command, command, call(["find", { pattern: "**/77.txt" }]), call(["search", { pattern: "file 77\\." }])];
    return async () => {
      const [start, , shell, find, search] = await measureWaits(scratch, [...replies, say("Done.")]);
      return { "start to first request": start, "a command": shell, "`find`": find, "`search`": search };
    };
  },

  "A file of 100 MB"(scratch, share) {
    const lines = 1_000_000 * share;
    return async () => {
      fs.writeFileSync(path.join(scratch.root, "large.txt"), `${`${"x".repeat(99)}\n`.repeat(lines)}the end\n`);
      const replies = [
        call(["read", { path: "large.txt", offset: lines }]),
        call(["edit", { path: "large.txt", old_text: "the end", new_text: "more" }]),
      ];
      const [, read, edit] = await measureWaits(scratch, [...replies, say("Done.")]);
      return { "`read` of its last page": read, "`edit`": edit };
    };
  },

  async "A journal of 20,000 events"(scratch, share) {
    // A call is two events.
    const reply = call(...Array(100).fill(["list", { path: "." }]));
    await measureWaits(scratch, [...Array(100 * share).fill(reply), say("Done.")]);
    return async () => ({
      "resume to first request": (await measureWaits(scratch, [say("Yes.")], () => ["resume", "last", "Sure?"]))[0],
    });
  },

  "A reply of 100,000 deltas"(scratch, share) {
    const reply = say(...Array.from({ length: 100_000 * share }, (_, n) => (n % 12 ? "word " : "word\n")));
    return async () => ({ "from the request to the exit": (await measureWaits(scratch, [reply]))[1] });
  },
};

const measure = (prepare, share) =>
  inScratch(async (scratch) => (await inTurns(5, { odd: await prepare(scratch, share) }, (once) => once())).odd);

console.log("| | A tenth of it, ms | All of it, ms |\n| --- | --- | --- |");
for (const [title, prepare] of Object.entries(CASES)) {
  const [tenth, whole] = [await measure(prepare, 0.1), await measure(prepare, 1)];
  for (const name of Object.keys(whole))
    console.log(`| ${title}: ${name} | ${tenth[name].toFixed(0)} | ${whole[name].toFixed(0)} |`);
}
