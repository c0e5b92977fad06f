// An HTTPS server on loopback with a certificate of its own, for tests of credentials.
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { splice } from "../../src/net/splice.js";
import { listen } from "./model.js";

export const TOKEN = "dummy-token-4f9a81c27be0d356";

/** Serves `handle` as api.test and other.test, behind the user's proxy, and as localhost. `env` makes odd reach and trust it. */
export async function startHost(project, handle = (request, response) => response.end(JSON.stringify(request.headers))) {
  project.sh(`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout host.key -out host.pem -days 2 \
    -subj /CN=host -addext subjectAltName=DNS:api.test,DNS:other.test,DNS:localhost,IP:127.0.0.1`);
  const seen = [];
  const record = (request, response) => {
    seen.push({ url: request.url, ...request.headers });
    handle(request, response);
  };
  const server = https.createServer({ key: project.read("host.key"), cert: project.read("host.pem") }, record);
  const port = await listen(server);
  const proxy = http.createServer(record).on("connect", (_request, client) => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(client, net.connect(port, "127.0.0.1"));
  });
  const url = `http://127.0.0.1:${await listen(proxy)}`;
  const env = { HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: "127.0.0.1", NODE_EXTRA_CA_CERTS: project.path("host.pem") };
  return { seen, server, port, env, getLogins: () => seen.map(({ authorization }) => authorization) };
}
