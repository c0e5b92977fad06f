import os from "node:os";
import { once } from "./async.js";
import { errorCode } from "./errors.js";
import { tryReadLink, tryReadText } from "./files.js";

/** Names a process so that another one, in any container or on any machine, does not take it for one of its own. */
interface ProcessIdentity {
  pid: number;
  machine: string;
  /** The start time tells the process from a later one with its id. These three are empty if the system does not report them. */
  startTime: string;
  boot: string;
  namespace: string;
}

/** `unknown` is for a process in another container or on another machine, which may well be alive. */
export type Liveness = "alive" | "dead" | "unknown";

const readText = (file: string): string => tryReadText(file) ?? "";
const readLink = (file: string): string => tryReadLink(file) ?? "";

/** In a new pid namespace, /proc may still be that of the outer one. */
const hasOwnProc = once((): boolean => readLink("/proc/self") === String(process.pid));

function readStatus(pid: number): { isZombie: boolean; startTime: string } {
  const stat = hasOwnProc() ? readText(`/proc/${pid}/stat`) : "";
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { isZombie: fields[0] === "Z", startTime: fields[19] ?? "" };
}

export const identifyThisProcess = once(
  (): ProcessIdentity => ({
    pid: process.pid,
    startTime: readStatus(process.pid).startTime,
    machine: `${readText("/etc/machine-id").slice(0, 8)}-${os.hostname()}`.replace(/[^\w.-]/g, "").slice(0, 80),
    boot: readText("/proc/sys/kernel/random/boot_id").replace(/\W/g, ""),
    // A time namespace shifts the start times that /proc shows.
    namespace: ["pid", "time"].map((kind) => readLink(`/proc/self/ns/${kind}`).replace(/\D/g, "")).join(""),
  }),
);

function checkLocalProcess({ pid, startTime }: ProcessIdentity): Liveness {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return "dead";
  }
  const now = readStatus(pid);
  const isAnother = startTime !== "" && now.startTime !== "" && now.startTime !== startTime;
  return now.isZombie || isAnother ? "dead" : "alive";
}

export function checkLiveness(other: ProcessIdentity): Liveness {
  const own = identifyThisProcess();
  const isSameMachine = other.machine === own.machine;
  // No process outlives a restart of its machine.
  if (other.boot !== own.boot) return isSameMachine && other.boot && own.boot ? "dead" : "unknown";
  const isSameKernel = own.boot !== "" || isSameMachine;
  return isSameKernel && other.namespace === own.namespace ? checkLocalProcess(other) : "unknown";
}
