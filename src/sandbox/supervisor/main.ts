// The one process that lives in a sandbox for a whole run. It starts the commands, so that each costs a plain spawn
// and later ones can reach what earlier ones left running. When odd goes, by any death, its input closes and it ends them all.
import { type Order, onLines, type Report, type SupervisorSettings } from "../protocol.js";
import { Jobs } from "./jobs.js";
import { startRelay } from "./relay.js";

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
