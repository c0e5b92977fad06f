// The least that a batch must do: node bench/batch-floor.cjs URL ROWS CONCURRENCY. It posts each row, and reads the reply.
const http = require("node:http");

const [url, rows, concurrency] = process.argv.slice(2);

function ask(content) {
  return new Promise((resolve, reject) => {
    const request = http.request(`${url}/chat/completions`, { method: "POST" }, (response) => resolve(response.toArray()));
    request.on("error", reject).end(JSON.stringify({ model: "instant", stream: true, messages: [{ role: "user", content }] }));
  });
}

let started = 0;
async function work() {
  while (started < Number(rows)) {
    const reply = Buffer.concat(await ask(`Classify ticket ${started++}.`));
    if (!reply.includes("[DONE]")) throw new Error("A reply is not whole.");
  }
}
for (let n = 0; n < Number(concurrency); n++) work();
