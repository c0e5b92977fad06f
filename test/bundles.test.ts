// Uses each feature that loads a bundle or a worker only when it is needed. scripts/check-install.sh runs this on an installed odd.
import http from "node:http";
import { expect, test } from "vitest";
import { flatPng, pdf } from "./support/media.js";
import { call, listen } from "./support/model.js";
import { has } from "./support/needs.js";
import { KEY, ODD, Project } from "./support/project.js";

test("a PDF, an image, a page, an MCP server and traces, in a step of a workflow", async () => {
  const posted = [];
  const server = http.createServer((request, response) => {
    if (request.method === "POST") posted.push(request.url);
    response.writeHead(200, { "content-type": "text/html" }).end(request.method === "GET" ? "<p>A page</p>" : "");
  });
  const host = `127.0.0.1:${await listen(server)}`;
  const project = new Project({ "root/a.pdf": pdf(["On paper"]), "root/wide.png": flatPng(9000, 9) });
  project.write({
    "agents/echo.yaml": { provider: "echo", model: "served", description: "Echoes.", sandbox: { isolation: "none" } },
  });
  const script = [
    call("read", { path: "a.pdf" }),
    call("fetch", { url: `http://${host}/` }),
    call("odd__echo", { task: "hello" }),
    call("read", { path: "wide.png" }),
    "Done.",
  ];
  const sandbox = { root: "../root", isolation: "none", network: [host] };
  const mcp = { odd: { command: process.execPath, args: [ODD, "serve", project.path("agents/echo.yaml")] } };
  const { requests } = await project.agent(script, { tools: ["read", "fetch"], sandbox, mcp });
  project.write({
    "agents/flow.yaml": { sandbox, steps: [{ id: "a", agent: "agent.yaml", task: "Go." }], result: "${{ steps.a.text }}!" },
  });

  const env = { ODD_TRACES: "1", OTEL_EXPORTER_OTLP_ENDPOINT: `http://${host}` };
  const { stdout, stderr } = await project.odd(["run", "agents/flow.yaml"], { env });
  expect(stdout, stderr).toBe("Done.!\n");
  for (const text of ["On paper", "A page", "served: hello", "data:image/"]) expect(requests.at(-1).raw).toContain(text);
  expect(posted).toContain("/v1/traces");
});

test.skipIf(!has.bubblewrap)("a command gets a placeholder and an authority for its credential", async () => {
  const sandbox = { isolation: "required", network: ["localhost:1"], credentials: { TOKEN: ["localhost:1"] } };
  const command = 'test -n "$TOKEN" && printf %s "$TOKEN" | base64 && grep -m1 CERTIFICATE "$SSL_CERT_FILE"';
  const [{ stdout }] = await new Project().shell([command], { sandbox }, { env: { TOKEN: `${KEY}-2` } });
  expect(stdout).toContain("BEGIN CERTIFICATE");
  expect(stdout).not.toContain(btoa(`${KEY}-2`));
});
