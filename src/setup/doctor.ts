// `odd doctor` makes these checks of the machine.
import fs from "node:fs";
import { KEY_VARIABLES, VENDORS } from "../catalog/vendors.js";
import type { Variables } from "../config/variables.js";
import type { MachineContext } from "../runtime/context.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { bareSpec } from "../sandbox/spec.js";
import { TemporaryFolder } from "../sandbox/temporary-folder.js";
import { errorMessage } from "../util/errors.js";

/** One line of the doctor's report. A check of the machine has no agent, and only a check of a model has a model. */
export interface Check {
  agent: string | null;
  model: string | null;
  name: string;
  ok: boolean;
  /** The message of a failure has its cause, and then its fix. */
  message: string;
  /** Whether a failure of this check keeps the agent from working. */
  isNeeded: boolean;
}

/** `work` returns what it has found, or throws the cause and the fix. */
export function runCheck(name: string, work: () => Promise<string>, agent: string | null = null): Promise<Check> {
  const build = (ok: boolean, message: string): Check => ({ agent, model: null, name, ok, message, isNeeded: true });
  return work().then(
    (message) => build(true, message),
    (error: unknown) => build(false, errorMessage(error)),
  );
}

export interface KeyStatus {
  provider: string;
  variable: string;
  isSet: boolean;
  /** The description says where the key is set. It never holds the value. */
  description: string;
}

/** Does what a run would: starts a sandbox, and runs a command and git in it. */
async function checkIsolation({ env, home, store }: MachineContext): Promise<string> {
  const root = new TemporaryFolder(env, "odd-doctor-", store.locksFolder);
  const sandbox = new Sandbox(bareSpec(root.path, "required"), { env, home, locksFolder: store.locksFolder });
  try {
    const run = (script: string) => sandbox.run({ run: script, timeoutMs: 10_000 }, new AbortController().signal);
    const { code, stderr } = await run("touch works");
    if (code !== 0)
      throw new Error(`A command failed in the sandbox: ${stderr.head.trim()}\nCheck that PATH holds the system's programs.`);
    // A machine may lack git. On a Mac, the one on PATH only starts Xcode's, which the sandbox must show.
    const git = await run("! command -v git || { git init -q && git add works; }");
    if (git.code !== 0) {
      const fix =
        "If git works outside, add the folder that it misses to sandbox.read. On a Mac, `xcode-select --install` installs git.";
      throw new Error(`Isolation works, but git fails in the sandbox: ${git.stderr.head.trim()}\n${fix}`);
    }
    return `Isolation works, with ${process.platform === "darwin" ? "Seatbelt" : "bubblewrap"}.`;
  } finally {
    await sandbox.close();
    root.remove();
  }
}

async function checkJournals({ store }: MachineContext): Promise<string> {
  store.prepare();
  await fs.promises.access(store.runsFolder, fs.constants.W_OK).catch(() => {
    throw new Error(`Journals cannot be written to ${store.runsFolder}.\nSet ODD_HOME to a folder that you can write.`);
  });
  return `Journals go to ${store.runsFolder}.`;
}

export function checkMachine(runtime: MachineContext): Promise<Check[]> {
  return Promise.all([runCheck("isolation", () => checkIsolation(runtime)), runCheck("journals", () => checkJournals(runtime))]);
}

export function listKeys(variables: Variables): KeyStatus[] {
  const describe = (provider: string, variable: string, related: string[]): KeyStatus => {
    const isSet = Boolean(variables.get(variable));
    const source = variables.env[variable] ? "set in the environment" : isSet ? `set in ${variables.file}` : "not set";
    const others = related.filter((name) => variables.get(name)).map((name) => `; ${name} is set`);
    return { provider, variable, isSet, description: source + others.join("") };
  };
  return KEY_VARIABLES.flatMap((variable) => {
    const [provider = "", vendor] = Object.entries(VENDORS).find(([, each]) => each.keyVariable === variable) ?? [];
    const endpoint = vendor ? [vendor.urlVariable] : [];
    if (vendor?.cloud !== "bedrock") return describe(provider, variable, endpoint);
    const signing = describe(provider, "AWS_SECRET_ACCESS_KEY", ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"]);
    return [describe(provider, variable, [...endpoint, "AWS_REGION"]), signing];
  });
}
