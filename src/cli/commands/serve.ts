import path from "node:path";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { AgentDefinition } from "../../config/agent-config.js";
import { loadAgent } from "../../config/load.js";
import type { RunEvent } from "../../core/events.js";
import { buildAgentTools } from "../../servers/mcp/agent-tool.js";
import { AgentService } from "../../servers/mcp/server.js";
import { createStdioTransport } from "../../servers/mcp/stdio.js";
import { onAbort } from "../../util/async.js";
import { createWarningPrinter } from "../../views/terminal/progress.js";
import { readUnattendedFlags } from "../batch-flags.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr } from "../console.js";
import { Interrupts } from "../interrupts.js";

export async function serveCommand(args: Arguments): Promise<number> {
  const { settings, runtime } = readUnattendedFlags(args);
  const agents: AgentDefinition[] = [];
  for (const file of new Map(args.words.map((word) => [path.resolve(word), word])).values())
    agents.push(await loadAgent(file, runtime));
  const tools = buildAgentTools(agents);
  const warn = createWarningPrinter({ print: stderr.lines }, stderr.paint);
  const onEvent = (event: RunEvent): void => void (event.type === "warning" && warn(event.message));
  const service = await AgentService.open(tools, settings, { ...runtime, onEvent });

  const interrupts = new Interrupts();
  const transport = createStdioTransport(process.stdin, process.stdout);
  const connection = serveStdio(() => service.newServer(), { transport, onerror: (error) => warn(error.message) });
  stderr.lines([`Serving ${tools.map(({ name }) => name).join(", ")} over MCP on standard input and output.`]);
  await new Promise((resolve) => {
    for (const name of ["end", "close"]) process.stdin.once(name, resolve);
    onAbort(interrupts.signal, () => resolve(undefined));
  });
  await service.close();
  await connection.close();
  process.stdin.pause();
  return interrupts.exitCode ?? EXIT.done;
}
