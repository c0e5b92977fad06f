// The baseline: it only posts the history and spawns the command. It has no file, SDK, journal or sandbox.
const { execFile } = require("node:child_process");
const { request } = require("node:http");

function turn(input) {
  const outgoing = request(`${process.argv[2]}/responses`, { method: "POST" }, (response) => {
    let stream = "";
    response.on("data", (chunk) => {
      stream += chunk;
    });
    response.on("end", () => {
      const item = JSON.parse(stream.trimEnd().split("\ndata: ").pop()).response.output[0];
      if (!item.call_id) return process.stdout.write(`${item.content[0].text}\n`);
      execFile("bash", ["--norc", "-c", JSON.parse(item.arguments).command], (_error, output) => {
        input.push(item, { type: "function_call_output", call_id: item.call_id, output });
        turn(input);
      });
    });
  });
  outgoing.end(JSON.stringify({ input }));
}

turn([{ role: "user", content: "Go." }]);
