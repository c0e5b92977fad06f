import fs from "node:fs";
import { KEY_VARIABLES, VENDORS } from "../../catalog/vendors.js";
import { currentFolder } from "../../config/files.js";
import { Variables } from "../../config/variables.js";
import { VERSION } from "../../generated/version.js";
import { createRuntimeContext, type RuntimeContext } from "../../runtime/context.js";
import { barePolicy } from "../../sandbox/policy.js";
import { Sandbox } from "../../sandbox/sandbox.js";
import { TemporaryFolder } from "../../sandbox/temporary-folder.js";
import { errorMessage } from "../../util/errors.js";
import { plainText } from "../../util/plain-text.js";
import { table } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";

/** Does what a run would: starts a sandbox, and runs a command in it. */
async function tryIsolation({ env, home, store }: RuntimeContext): Promise<string> {
  const root = new TemporaryFolder(env, "odd-doctor-", store.claimsFolder);
  const sandbox = new Sandbox(barePolicy(root.path, "required"), { env, home, claimsFolder: store.claimsFolder });
  try {
    const { code, stderr } = await sandbox.run({ run: "touch works", timeoutMs: 10_000 }, new AbortController().signal);
    if (code !== 0)
      throw new Error(`A command failed in the sandbox: ${stderr.head.trim()}\nCheck that PATH holds the system's programs.`);
    return `Isolation works, with ${process.platform === "darwin" ? "Seatbelt" : "bubblewrap"}.`;
  } finally {
    await sandbox.close();
    root.remove();
  }
}

async function tryJournals({ store }: RuntimeContext): Promise<string> {
  store.prepare();
  await fs.promises.access(store.runsFolder, fs.constants.W_OK).catch(() => {
    throw new Error(`Journals cannot be written to ${store.runsFolder}.\nSet ODD_HOME to a folder that you can write.`);
  });
  return `Journals go to ${store.runsFolder}.`;
}

function keyLines(variables: Variables): string[] {
  const { paint } = stdout;
  const rows = KEY_VARIABLES.map((name) => {
    const [provider = "", vendor] = Object.entries(VENDORS).find(([, each]) => each.keyVariable === name) ?? [];
    const source = variables.env[name] ? "set in the environment" : variables.get(name) ? `set in ${variables.file}` : "not set";
    return [provider, name, source + (vendor && variables.get(vendor.urlVariable) ? `; ${vendor.urlVariable} is set` : "")];
  });
  const lines = table(rows).map((line, index) =>
    variables.get(KEY_VARIABLES[index] ?? "") ? `${paint.green("✔")} ${line}` : paint.dim(`· ${line}`),
  );
  return [...lines, "To set a key, export it, or put NAME=value in .env. ollama, llamacpp and echo need none."];
}

export async function doctorCommand(args: Arguments): Promise<number> {
  const runtime = createRuntimeContext(process.env, currentFolder());
  const variables = await Variables.load(runtime.env, runtime.cwd, args.text("env-file"));
  const { paint } = stdout;
  let exitCode = EXIT.done;
  stdout.lines([`odd ${VERSION}, Node ${process.versions.node}, ${process.platform}`, ""]);
  for (const trial of [tryIsolation, tryJournals]) {
    try {
      stdout.lines([`${paint.green("✔")} ${await trial(runtime)}`]);
    } catch (error) {
      stdout.lines([`${paint.red("✘")} ${plainText(errorMessage(error)).replaceAll("\n", "\n  ")}`]);
      exitCode = EXIT.failed;
    }
  }
  stdout.lines(["", ...keyLines(variables)]);
  return exitCode;
}
