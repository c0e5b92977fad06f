import { fold } from "../../core/state.js";
import { RunStore } from "../../journal/store.js";
import { loadStoredRun } from "../../runtime/stored-run.js";
import { oneLine } from "../../util/plain-text.js";
import type { Report } from "../../views/html/page.js";
import { formatWaiting } from "../../views/terminal/approvals.js";
import { formatOutcomeError, formatUsageLine } from "../../views/terminal/outcome.js";
import { TerminalView } from "../../views/terminal/view.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { openDisplay } from "../display.js";
import { createLoadContext } from "../load-context.js";
import { writePage } from "../write-page.js";

async function print({ start, events, result, isRunning }: Report): Promise<void> {
  const { paint } = stdout;
  const { surface } = await openDisplay(stdout);
  const view = new TerminalView(surface, paint, { replies: "whole", showsRequests: true });
  stdout.lines([`${paint.bold(oneLine(start.agent))} ${paint.dim(`· ${oneLine(start.id)} · ${oneLine(start.file)}`)}`]);
  for (const event of events) view.onEvent(event);
  view.flush();
  if (result.output !== null) stdout.json(result.output, 2);
  stdout.lines(["", paint.dim(`${isRunning ? "running" : oneLine(result.status)} · ${formatUsageLine(result)}`)]);
  if (result.status === "waiting" && !isRunning) stdout.lines(formatWaiting(start.id, fold(events).approvals.unanswered, paint));
  if (result.error && !isRunning)
    stdout.lines([...formatOutcomeError(result, paint), `To continue: odd resume ${oneLine(start.id)}`]);
}

export async function showCommand(args: Arguments): Promise<number> {
  const file = args.text("html");
  const { cwd, home } = createLoadContext();
  const store = new RunStore(process.env, cwd, home);
  const report = loadStoredRun(store, args.words[0] ?? "");
  if (file === undefined) await print(report);
  else writePage((await import("../../views/html/page.js")).renderReport(report), file);
  return EXIT.done;
}
