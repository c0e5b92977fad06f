import { StoredRun } from "../../journal/stored-run.js";
import { UserError } from "../../util/errors.js";
import { oneLine } from "../../util/plain-text.js";
import { formatWaiting } from "../../views/terminal/approvals.js";
import { formatOutcomeError, formatUsageLine } from "../../views/terminal/outcome.js";
import { TerminalView } from "../../views/terminal/view.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { locateRun } from "../history-flags.js";
import { writePage } from "../write-page.js";

async function print({ id, start, events, unanswered, result, status }: StoredRun): Promise<void> {
  const { paint } = stdout;
  const view = new TerminalView(await stdout.openSurface(), paint, { replies: "whole", showsRequests: true });
  stdout.lines([`${paint.bold(oneLine(start.agent))} ${paint.dim(`· ${oneLine(id)} · ${oneLine(start.file)}`)}`]);
  for (const event of events) view.onEvent(event);
  view.flush();
  if (result.output !== null) stdout.json(result.output, 2);
  stdout.lines(["", paint.dim(`${oneLine(status)} · ${formatUsageLine(result)}`)]);
  if (status === "waiting") stdout.lines(formatWaiting(id, unanswered, paint));
  if (result.error && status !== "running")
    stdout.lines([...formatOutcomeError(result, paint), `To continue: odd resume ${oneLine(id)}`]);
}

export async function showCommand(args: Arguments): Promise<number> {
  const file = args.text("html");
  const format = args.choice("format", ["text", "json"]);
  if (file !== undefined && format) throw new UserError("--html and --format do not go together.", "Give one of them.");
  const run = StoredRun.read(...locateRun(args));
  const result = run.isRunning ? { ...run.result, status: "running", error: null } : run.result;
  if (format === "json") stdout.json({ result, events: run.events }, 2);
  else if (file === undefined) await print(run);
  else writePage((await import("../../views/html/page.js")).renderReport(run), file);
  return EXIT.done;
}
