import { oneLine } from "../core/plain-text.js";
import { INTERRUPTED } from "../core/result.js";
import { fold } from "../core/state.js";
import { readJournal } from "../journal/read.js";
import { RunStore } from "../journal/store.js";
import { resultOf } from "../run/session.js";
import { outcomeErrorLines, usageLine } from "../views/ending.js";
import { plainSurface } from "../views/surface.js";
import { TerminalView } from "../views/terminal.js";
import type { Arguments } from "./command-line.js";
import { EXIT, stdout } from "./console.js";
import { here } from "./here.js";

export async function showCommand(args: Arguments): Promise<number> {
  const { cwd, home } = here();
  const store = new RunStore(process.env, cwd, home);
  const id = store.find(args.words[0] ?? "");
  const { start, events } = readJournal(store.fileOf(id));
  const last = events.at(-1);
  const result = last?.type === "run.ended" ? last.result : resultOf(id, INTERRUPTED, fold(events));
  const isRunning = store.isRunning(id);

  const { paint } = stdout;
  const view = new TerminalView(plainSurface(stdout.write), paint, { replies: "whole", showsRequests: true });
  stdout.lines([`${paint.bold(oneLine(start.agent))} ${paint.dim(`· ${id} · ${oneLine(start.file)}`)}`]);
  for (const event of events) view.onEvent(event);
  if (result.output !== null) stdout.json(result.output, 2);
  stdout.lines(["", paint.dim(`${isRunning ? "running" : result.status} · ${usageLine(result)}`)]);
  if (result.error && !isRunning) stdout.lines([...outcomeErrorLines(result, paint), `To go on: odd resume ${id}`]);
  return EXIT.done;
}
