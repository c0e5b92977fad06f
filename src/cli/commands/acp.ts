import { loadAgent } from "../../config/load.js";
import { AcpServer } from "../../servers/acp/server.js";
import { createStdioStream } from "../../servers/acp/stdio.js";
import { currentUser } from "../../util/current-user.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout, warnOnce } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { readUnattendedFlags } from "../run-flags.js";

export async function acpCommand(args: Arguments): Promise<number> {
  const { settings, runtime } = readUnattendedFlags(args);
  // Each session reads the file again. This reports a mistake in it at once.
  const { file, config } = await loadAgent(args.words[0] ?? "", runtime);
  const interrupts = new Interrupts();
  stderr.lines([`Serving ${config.name} over ACP on standard input and output.`]);
  const stream = createStdioStream(process.stdin, (text) => stdout.verbatim(text));
  await new AcpServer({ file, settings, runtime }, currentUser(), warnOnce).serve(stream, interrupts.signal);
  return interrupts.exitCode ?? EXIT.done;
}
