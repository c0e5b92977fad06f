// The one process that lives in a sandbox for a whole run. It starts the commands, so that each costs a plain spawn
// and later ones can reach what earlier ones left running. When odd ends, in any way, its input closes and it ends them all.
import fs from "node:fs";
import { orUndefined } from "../../util/errors.js";
import { Jobs } from "./jobs.js";
import { onLines, type SupervisorEvent, type SupervisorRequest } from "./protocol.js";
import { addProxyVariables, startRelay } from "./relay.js";

const CLOSE_ON_EXEC = 0o2000000;

/** A descriptor that odd inherited, as from a CI runner, would lead out of the sandbox. Node's own are all closed on exec. */
function closeInherited(): void {
  for (const fd of orUndefined(() => fs.readdirSync("/proc/self/fdinfo").map(Number)) ?? []) {
    const flags = orUndefined(() => /^flags:\s*(\d+)/m.exec(fs.readFileSync(`/proc/self/fdinfo/${fd}`, "latin1"))?.[1]);
    if (fd > 2 && flags && !(Number.parseInt(flags, 8) & CLOSE_ON_EXEC)) fs.closeSync(fd);
  }
}

closeInherited();
// `pkill node` is a common way to stop a dev server.
process.title = "odd-supervisor";
// Without a listener this signal opens Node's debugger to whoever sent it.
process.on("SIGUSR1", () => {});

const emit = (message: SupervisorEvent): void => void process.stdout.write(`${JSON.stringify(message)}\n`);
const jobs = new Jobs(process.argv[2] ?? "", emit);

process.on("exit", () => jobs.endAll());
for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"]) process.on(signal, () => process.exit(1));
process.stdout.on("error", () => process.exit(1));

let relay = { key: "", env: Promise.resolve({}) };
onLines(process.stdin, (line) => {
  const request: SupervisorRequest = JSON.parse(line);
  const wanted = "argv" in request ? request.relay : undefined;
  const key = JSON.stringify(wanted);
  if (wanted && key !== relay.key) relay = { key, env: relay.env.then(() => startRelay(wanted)) };
  // Each request waits for the relay, so the requests stay in order.
  void relay.env.then((proxyEnv) => {
    if (request.op === "write") jobs.write(request.id, request.text);
    else if (request.op === "kill") jobs.kill(request.id);
    else jobs.start({ ...request, env: addProxyVariables(request.env, proxyEnv) });
  });
});
process.stdin.on("close", () => process.exit(0));
