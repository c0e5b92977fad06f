import { runCommand } from "../run-command.js";
import { defineBuiltin, parameters } from "./define.js";

/** `..` between slashes, spaces, quotes or operators, or after a flag as in `-I../x`; not in `a..b`, `./...` or `{1..3}`. */
const PARENT_SEGMENT = /(?<=^|[\s/=:;&|<>(){,`]|\s-[A-Za-z])\.\.(?=$|[\s/:;&|<>(),}`])/;

export const shellTool = defineBuiltin<{ command: string; timeout?: number }>({
  name: "shell",
  description:
    "Run a bash command. Each starts in the root, with no input. A process put in the background with & keeps running.",
  parameters: parameters({ command: { type: "string" }, timeout: { type: "number", description: "Seconds." } }, "command"),
  traits: { access: "command", targets: ["command"] },
  display: { subject: ({ command }) => command },
  async execute({ command, timeout }, context) {
    if (!context.sandbox.isIsolated && PARENT_SEGMENT.test(command.replace(/["'\\]/g, ""))) {
      throw new Error('The command was not run: without isolation, ".." is not allowed in a path. Give paths from the root.');
    }
    const asked = timeout && timeout > 0 ? Math.ceil(timeout * 1000) : Infinity;
    const timeoutKey = asked < context.timeoutMs ? "the timeout argument" : "sandbox.timeout in the agent file";
    return runCommand({ run: command, timeoutMs: Math.min(asked, context.timeoutMs), timeoutKey }, context, context.signal);
  },
});
