import { loadAgent } from "../../config/load.js";
import { Variables } from "../../config/variables.js";
import { VERSION } from "../../generated/version.js";
import { type Check, checkMachine, type KeyStatus, listKeys } from "../../setup/doctor.js";
import { checkLive, type Estimate } from "../../setup/live-doctor.js";
import { UserError } from "../../util/errors.js";
import { plainText } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import { formatCost, formatTokens } from "../../views/format.js";
import { table } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { readUnattendedFlags } from "../run-flags.js";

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

/** The checks of each agent and of each model stand under a heading. */
function formatChecks(checks: Check[]): string[] {
  const { paint } = stdout;
  let heading = "";
  return checks.flatMap(({ agent, model, name, ok, message, isNeeded }) => {
    const own = plainText([agent, model].filter(Boolean).join(": "));
    const before = own === heading ? [] : ["", paint.bold(own)];
    heading = own;
    const failure = isNeeded ? paint.red("✘") : paint.yellow("!");
    const mark = ok ? paint.green("✔") : failure;
    return [...before, `${mark} ${plainText(agent ? `${name}: ${message}` : message).replaceAll("\n", "\n  ")}`];
  });
}

function announce({ requests, tokens, cost }: Estimate): void {
  const price = cost === null ? "The cost is unknown, since a model has no price" : `They will cost about ${formatCost(cost)}`;
  const size = `${count(requests, "request")} with ${formatTokens(tokens)} tokens in all`;
  stderr.lines([`Sending about ${size}. ${price}. No tool is run.`]);
}

export async function doctorCommand(args: Arguments): Promise<number> {
  const [file] = args.words;
  const isLive = args.has("live");
  if (isLive && !file)
    throw new UserError("--live needs an agent file.", "Write it as in `odd doctor agents/coder.yaml --live`.");
  const isJson = args.choice("format", ["text", "json"]) === "json";
  const { settings, runtime } = readUnattendedFlags(args);
  const agent = file ? await loadAgent(file, runtime) : undefined;
  const variables = await Variables.load(runtime.env, runtime.cwd, settings.envFile);
  const interrupts = new Interrupts();
  const checks =
    agent && isLive
      ? await checkLive(agent, { settings, runtime, signal: interrupts.signal, onEstimate: announce })
      : await checkMachine(runtime);
  if (interrupts.exitCode) return interrupts.exitCode;

  const failed = checks.filter(({ ok, isNeeded }) => !ok && isNeeded).length;
  if (isJson) stdout.json({ ok: !failed, checks: checks.map(({ isNeeded, ...check }) => check) }, 2);
  else {
    const verdict = failed ? `${count(failed, "check")} that the agent needs failed.` : "All that the agent needs works.";
    const next = `To try an agent's providers, run \`odd doctor ${file ? plainText(file) : "FILE"} --live\`.`;
    stdout.lines([`odd ${VERSION}, Node ${process.versions.node}, ${process.platform}`]);
    if (isLive) stdout.lines([...formatChecks(checks), "", verdict]);
    else stdout.lines(["", ...formatChecks(checks), "", ...formatKeys(listKeys(variables)), next]);
  }
  return failed ? EXIT.failed : EXIT.done;
}
