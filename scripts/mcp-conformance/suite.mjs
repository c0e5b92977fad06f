// Runs each scenario, and prints the count. Start it with scripts/mcp-conformance.sh.
import { spawnSync } from "node:child_process";
import os from "node:os";
import path from "node:path";

const MIN_PASSED = 20;

const addresses = Object.values(os.networkInterfaces()).flat();
if (addresses.some(({ internal }) => !internal)) throw new Error("This network has more than loopback: use mcp-conformance.sh.");

const [node, folder, ...chosen] = process.argv.slice(2);
const program = path.resolve(folder, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const runSuite = (...args) => spawnSync(node, [program, ...args], { encoding: "utf8" });

const listing = runSuite("list", "--client");
if (listing.status !== 0) throw new Error(`The suite did not start: ${listing.error ?? listing.stderr}`);
const scenarios = chosen.length ? chosen : [...listing.stdout.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);
const client = `"${process.execPath}" "${path.join(import.meta.dirname, "client.mjs")}"`;

let passed = 0;
for (const scenario of scenarios) {
  const { status, stdout, stderr } = runSuite("client", "--command", client, "--scenario", scenario);
  if (status === 0) passed++;
  console.log(`${status === 0 ? "pass" : "FAIL"} ${scenario}`);
  if (chosen.length) console.log(stdout, stderr);
}
console.log(`${passed} of ${scenarios.length} scenarios pass.`);
process.exitCode = passed >= (chosen.length || MIN_PASSED) ? 0 : 1;
