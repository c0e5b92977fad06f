import fs from "node:fs";
import path from "node:path";
import { fold } from "../../core/state.js";
import { RunStore } from "../../journal/store.js";
import { loadStoredRun } from "../../runtime/stored-run.js";
import { errorReason, UserError } from "../../util/errors.js";
import { oneLine } from "../../util/plain-text.js";
import type { Report } from "../../views/html/page.js";
import { formatWaiting } from "../../views/terminal/approvals.js";
import { formatOutcomeError, formatUsageLine } from "../../views/terminal/outcome.js";
import { TerminalView } from "../../views/terminal/view.js";
import type { Arguments } from "../command-line.js";
import { EXIT, printData, stderr, stdout } from "../console.js";
import { openDisplay } from "../display.js";
import { createLoadContext } from "../load-context.js";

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

async function writePage(report: Report, file: string): Promise<void> {
  const page = (await import("../../views/html/page.js")).renderReport(report);
  if (file === "-") return printData(`${page}\n`);
  if (file.endsWith(".jsonl"))
    throw new UserError(`${file} is named like a journal.`, "Give the page a name that ends in .html.");
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, page);
  } catch (error) {
    throw new UserError(
      `Cannot write ${file}: ${errorReason(error)}.`,
      "Give --html a file that can be written, such as run.html.",
    );
  }
  stderr.lines([`Wrote ${oneLine(file)}.`]);
}

export async function showCommand(args: Arguments): Promise<number> {
  const file = args.text("html");
  const { cwd, home } = createLoadContext();
  const store = new RunStore(process.env, cwd, home);
  const report = loadStoredRun(store, args.words[0] ?? "");
  await (file === undefined ? print(report) : writePage(report, file));
  return EXIT.done;
}
