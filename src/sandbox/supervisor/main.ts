// The one process that lives in a sandbox for a whole run. It starts the commands, so that each costs a plain spawn
// and later ones can reach what earlier ones left running. When odd goes, by any death, its input closes and it ends them all.
import fs from "node:fs";
import { attempt } from "../../util/errors.js";
import { Jobs } from "./jobs.js";
import { type Order, onLines, type Report, type SupervisorSettings } from "./protocol.js";
import { startRelay } from "./relay.js";

const CLOSE_ON_EXEC = 0o2000000;

/** A descriptor that odd inherited, as from a CI runner, would lead out of the sandbox. Node's own are all closed on exec. */
function closeInherited(): void {
  for (const fd of attempt(() => fs.readdirSync("/proc/self/fdinfo").map(Number)) ?? []) {
    const flags = attempt(() => /^flags:\s*(\d+)/m.exec(fs.readFileSync(`/proc/self/fdinfo/${fd}`, "latin1"))?.[1]);
    if (fd > 2 && flags && !(Number.parseInt(flags, 8) & CLOSE_ON_EXEC)) fs.closeSync(fd);
  }
}

closeInherited();
const settings: SupervisorSettings = JSON.parse(process.argv[2] ?? "");
// `pkill node` is a common way to stop a dev server.
process.title = "odd-supervisor";
// Without a listener this signal opens Node's debugger to whoever sent it.
process.on("SIGUSR1", () => {});

const report = (message: Report): void => void process.stdout.write(`${JSON.stringify(message)}\n`);
const jobs = new Jobs(settings.io, report);

process.on("exit", () => jobs.endAll());
for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"]) process.on(signal, () => process.exit(1));
process.stdout.on("error", () => process.exit(1));

void startRelay(settings.proxy).then((proxyEnv) => {
  onLines(process.stdin, (line) => {
    const order: Order = JSON.parse(line);
    if (order.op === "write") jobs.write(order.id, order.text);
    else if (order.op === "kill") jobs.kill(order.id);
    else jobs.start({ ...order, env: { ...proxyEnv, ...order.env } });
  });
  process.stdin.on("close", () => process.exit(0));
});
