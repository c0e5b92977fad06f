import { spawn } from "node:child_process";
import fs from "node:fs";
import { trustedPath } from "../sandbox/programs.js";
import type { Environment } from "../util/environment.js";

/** `$BROWSER` is a program's path, or a command with arguments and perhaps `%s`. The address is never part of the script. */
function buildScript({ BROWSER }: Environment): string {
  if (!BROWSER) return `${process.platform === "darwin" ? "open" : "xdg-open"} "$1"`;
  if (fs.existsSync(BROWSER)) return '"$BROWSER" "$1"';
  return BROWSER.includes("%s") ? BROWSER.replace(/(["']?)%s\1/g, () => '"$1"') : `${BROWSER} "$1"`;
}

/** Does not wait: a browser may stay open long after odd. No program is taken from the `untrusted` folders. */
export function openInBrowser(url: URL, env: Environment, untrusted: readonly string[], onFailure: () => void): void {
  const options = { env: { ...env, PATH: trustedPath(env, untrusted) }, detached: true };
  spawn("/bin/sh", ["-c", buildScript(env), "sh", url.href], { ...options, stdio: "ignore" })
    .on("error", onFailure)
    .on("exit", (code) => code && onFailure())
    .unref();
}
