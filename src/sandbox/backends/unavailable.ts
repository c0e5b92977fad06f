import fs from "node:fs";
import { UserError } from "../../util/errors.js";
import { tryReadText } from "../../util/files.js";

/** Isolation does not work on this machine. */
export class IsolationUnavailable extends UserError {
  constructor(
    readonly reason: string,
    readonly fix: string,
  ) {
    const otherwise = "To run commands without it, set sandbox.isolation or --isolation to auto or none.";
    super(`Isolation does not work here: ${reason}`, `${fix}\n${otherwise}`);
  }
}

const setting = (name: string): string | undefined => tryReadText(`/proc/sys/${name}`)?.trim();

const LIFT_APPARMOR = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0";
const INSTALL: [RegExp, string][] = [
  [/debian|ubuntu/, "sudo apt-get install bubblewrap"],
  [/fedora|rhel|centos|amzn/, "sudo dnf install bubblewrap"],
  [/arch/, "sudo pacman -S bubblewrap"],
  [/alpine/, "apk add bubblewrap"],
  [/suse/, "sudo zypper install bubblewrap"],
];

export function bubblewrapMissing(): IsolationUnavailable {
  const ids = String(tryReadText("/etc/os-release")?.match(/^ID(_LIKE)?=.*/gm));
  const command = INSTALL.find(([system]) => system.test(ids))?.[1];
  const fix = command ? `Install it: ${command}` : "Install the bubblewrap package of your system.";
  return new IsolationUnavailable("bubblewrap (bwrap) is not on PATH.", fix);
}

function linuxFix(stderr: string): string {
  if (/Can't (find source path|mkdir|create file|chdir)/.test(stderr))
    return "Check that path: it must be there, and open to you.";
  if (fs.existsSync("/run/odd/supervisor.cjs")) return "This is already an odd sandbox, and they do not nest.";
  if (setting("kernel/apparmor_restrict_unprivileged_userns") === "1")
    return `AppArmor keeps bubblewrap from making namespaces. Load its profile, or run: ${LIFT_APPARMOR}`;
  if (setting("kernel/unprivileged_userns_clone") === "0") return "Run: sudo sysctl -w kernel.unprivileged_userns_clone=1";
  if (setting("user/max_user_namespaces") === "0") return "Run: sudo sysctl -w user.max_user_namespaces=10000";
  return (
    "bubblewrap needs user namespaces. Docker's default seccomp profile forbids them: start the container with\n" +
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined.\n" +
    `On Ubuntu 24.04, run: ${LIFT_APPARMOR}`
  );
}

export function backendFailed(stderr: string): IsolationUnavailable {
  if (process.platform === "linux") return new IsolationUnavailable(`bubblewrap failed (${stderr}).`, linuxFix(stderr));
  return new IsolationUnavailable(`Seatbelt failed (${stderr}).`, "Sandboxes do not nest: run odd outside any other.");
}
