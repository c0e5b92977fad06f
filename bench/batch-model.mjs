// A model on loopback that answers at once, in a process of its own. It prints its port.
import http from "node:http";

const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const REPLY = [
  event({ choices: [{ index: 0, delta: { content: "ok" }, finish_reason: "stop" }] }),
  event({ choices: [], usage: { prompt_tokens: 20, completion_tokens: 1 } }),
  "data: [DONE]\n\n",
].join("");

const server = http.createServer((request, response) => {
  request.resume().on("end", () => response.writeHead(200, { "content-type": "text/event-stream" }).end(REPLY));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
