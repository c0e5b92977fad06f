import type { Exit } from "../../sandbox/supervisor/protocol.js";
import { formatDuration } from "../../util/duration.js";
import type { JsonObject } from "../../util/json.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { takeTail } from "../../util/truncate.js";
import { cleanLiveOutput, runTimed, toCommandResult } from "../run-command.js";
import { defineBuiltin, parameters, type Toolbox } from "./define.js";

/** This matches `..` as a segment of a path, also in `-I../x`. It does not match `a..b`, `./...` or `{1..3}`. */
const PARENT_SEGMENT = /(?<=^|[\s/=:;&|<>(){,`]|\s-[A-Za-z])\.\.(?=$|[\s/:;&|<>(),}`])/;

export const SANDBOX_TIMEOUT = "sandbox.timeout in the agent file";
const MAX_NAMED_HOSTS = 8;
const MAX_QUOTED_COMMAND = 80;
const QUOTED_LOG_BYTES = 1000;

function describeSandbox({ sandbox, timeoutMs }: Toolbox): string {
  const timeout = `Timeout: ${formatDuration(timeoutMs)} at most.`;
  if (!sandbox.isIsolated) return `${timeout} Not isolated: the network, HOME and /tmp are the user's. ".." is refused in paths.`;
  const { network, readOnly } = sandbox.spec;
  const hosts = Array.isArray(network) ? network : [];
  const more = hosts.length > MAX_NAMED_HOSTS ? ` and ${hosts.length - MAX_NAMED_HOSTS} more` : "";
  const limited = hosts.length ? `Network: only ${hosts.slice(0, MAX_NAMED_HOSTS).join(", ")}${more}.` : "No network.";
  const tmp = process.platform === "linux" ? "/tmp" : "$TMPDIR";
  const files = `HOME and ${tmp} are this run's own, not the user's.${readOnly ? " The root is read-only." : ""}`;
  return `${timeout} ${network === true ? "The network is open." : limited} ${files}`;
}

async function startInBackground(command: string, { sandbox, commandEnv, notices, redactor }: Toolbox): Promise<JsonObject> {
  function onExit({ code, stdout }: Exit, log: string): void {
    const quoted = shorten(oneLine(redactor.text(command)), MAX_QUOTED_COMMAND);
    // The model would spend a turn on reading why the command has failed. One that a signal ended has nothing to explain.
    const end = code > 0 && code < 128 ? takeTail(cleanLiveOutput(stdout.tail, redactor).trimEnd(), QUOTED_LOG_BYTES) : "";
    const ending = end ? `, and ends:\n${end}\n` : ".";
    notices.push(`The background command \`${quoted}\` exited with code ${code}. Its log is $ODD_OUTPUT/${log}${ending}`);
  }
  const { pid, log } = await sandbox.runInBackground({ run: command, env: commandEnv }, onExit);
  return { log: `$ODD_OUTPUT/${log}`, stop: `kill -- -${pid}` };
}

export const shellTool = defineBuiltin<{ command: string; timeout?: number; background?: boolean }>({
  name: "shell",
  description: "Run a bash command. Each starts in the root, with no input.",
  describeSandbox,
  parameters: parameters(["command"], {
    command: { type: "string" },
    timeout: { type: "number", description: "Seconds." },
    background: {
      type: "boolean",
      description: "Return at once with a log to read. It has no timeout, and lives until the run ends.",
    },
  }),
  traits: { access: "command", targets: ["command"] },
  display: {
    subject: ({ command }) => command,
    summary: ({ log }) => (typeof log === "string" ? `runs in the background, into ${log}` : ""),
  },
  async execute({ command, timeout, background }, context) {
    if (!context.sandbox.isIsolated && PARENT_SEGMENT.test(command.replace(/["'\\]/g, ""))) {
      throw new Error('The command was not run: without isolation, ".." is not allowed in a path. Give paths from the root.');
    }
    if (background) {
      context.attach({ hasBackground: true });
      return startInBackground(command, context);
    }
    const asked = timeout && timeout > 0 ? Math.ceil(timeout * 1000) : Infinity;
    const timeoutKey = asked < context.timeoutMs ? "the timeout argument" : SANDBOX_TIMEOUT;
    const timed = { run: command, env: context.commandEnv, timeoutMs: Math.min(asked, context.timeoutMs), timeoutKey };
    const finished = await runTimed({ ...timed, keepsOutputIfStopped: true }, context.sandbox, context.signal);
    if (finished.hasBackground) context.attach({ hasBackground: true });
    return toCommandResult(finished, context);
  },
});
