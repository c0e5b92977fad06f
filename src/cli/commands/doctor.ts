import { currentFolder } from "../../config/files.js";
import { Variables } from "../../config/variables.js";
import { VERSION } from "../../generated/version.js";
import { createRuntimeContext } from "../../runtime/context.js";
import { checkMachine, type KeyStatus, listKeys } from "../../setup/doctor.js";
import { plainText } from "../../util/plain-text.js";
import { table } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";

function formatKeys(keys: KeyStatus[]): string[] {
  const { paint } = stdout;
  const rows = keys.map(({ provider, variable, description }) => [provider, variable, description]);
  const lines = table(rows).map((line, index) => (keys[index]?.isSet ? `${paint.green("✔")} ${line}` : paint.dim(`· ${line}`)));
  return [
    ...lines,
    "To set a key, export it, or put NAME=value in .env. ollama, llamacpp and echo need none.",
    "vertex takes its token from provider.api_key_command or provider.api_key_env.",
  ];
}

export async function doctorCommand(args: Arguments): Promise<number> {
  const runtime = createRuntimeContext(process.env, currentFolder());
  const variables = await Variables.load(runtime.env, runtime.cwd, args.text("env-file"));
  const { paint } = stdout;
  let exitCode = EXIT.done;
  stdout.lines([`odd ${VERSION}, Node ${process.versions.node}, ${process.platform}`, ""]);
  for await (const { ok, message } of checkMachine(runtime)) {
    stdout.lines([`${ok ? paint.green("✔") : paint.red("✘")} ${plainText(message).replaceAll("\n", "\n  ")}`]);
    if (!ok) exitCode = EXIT.failed;
  }
  stdout.lines(["", ...formatKeys(listKeys(variables))]);
  return exitCode;
}
