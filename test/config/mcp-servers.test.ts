import { expect, test } from "vitest";
import { Project } from "../support/project.js";

const url = "https://mcp.example.com/mcp";
const agent = (mcp) => ({ provider: "ollama", model: "m", system_prompt: "Be brief.", mcp });

test("a server's type, auth and variables are checked", async () => {
  const mcp = {
    pasted: { type: "http", url, headers: { Authorization: "Bearer ${TOKEN}" } },
    local: { type: "stdio", command: "node", env: { LEVEL: "${LEVEL:-info}", FINE: "${{ env.FINE }}" } },
    mixed: { type: "stdio", url },
    stray: { command: "node", auth: "oauth" },
    machine: { url, auth: { grant: "client_credentials", client_id: "odd" } },
    twice: { url, auth: "oauth", headers: { authorization: "${{ env.A }}" } },
  };
  const project = new Project({ "a.yaml": agent(mcp), "b.yaml": agent({ based: { url: "${BASE}/mcp" } }) });
  const { stdout } = await project.odd(["validate", "a.yaml", "b.yaml", "--format", "json"]);
  for (const words of [
    "write ${{ env.TOKEN }}",
    "write ${{ env.LEVEL || 'default' }}",
    "write ${{ env.BASE }}",
    'the type \\"stdio\\" is for a server with a command',
    '\\"auth\\" is for a server with a url',
    "needs a client_secret",
    "sets this header too",
  ])
    expect(stdout).toContain(words);
  expect(stdout).not.toContain("FINE");
});

test("diff and explain show auth, without its secret", async () => {
  const auth = { client_id: "odd", client_secret: "written-out", scopes: ["read"] };
  const project = new Project({
    "a.yaml": agent({ s: { url, auth }, short: { url, auth: "oauth" }, open: { url } }),
    "b.yaml": agent({
      s: { url, auth: { ...auth, client_secret: "written-too", scopes: ["read", "write"] } },
      short: { url, auth: { grant: "authorization_code" } },
      open: { url, auth: "oauth" },
    }),
  });
  const [diff, explain] = await Promise.all([
    project.odd(["diff", "a.yaml", "b.yaml", "--check"]),
    project.odd(["explain", "a.yaml"]),
  ]);
  expect(diff.code).toBe(1);
  for (const words of ["requests write", "authorizes with OAuth", "client_secret"]) expect(diff.stdout).toContain(words);
  expect(diff.stdout).not.toContain("short");
  expect(explain.stdout).toContain("OAuth: grant=authorization_code, client_id=odd, client_secret=[redacted], scopes=read");
  expect(diff.stdout + explain.stdout).not.toContain("written-");
});
