import { addCases } from "../../cases/add-cases.js";
import { buildCases, type NewCase } from "../../cases/from-run.js";
import { currentFolder } from "../../config/files.js";
import { Variables } from "../../config/variables.js";
import { filterHomes, type HomeRun } from "../../history/list-runs.js";
import { findLastRun, findRun } from "../../journal/find-run.js";
import type { RunStore } from "../../journal/store.js";
import { StoredRun } from "../../journal/stored-run.js";
import { createRedactor } from "../../runtime/guards/secrets.js";
import { errorMessage, orUndefined, UserError } from "../../util/errors.js";
import { mapValues, unique } from "../../util/json.js";
import { firstLine, oneLine } from "../../util/plain-text.js";
import { count, joinWords, quote } from "../../util/words.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, warn } from "../console.js";
import { openHomes, readRunFilter } from "../history-flags.js";

const CASES_FILE = /\.(jsonl?|ndjson|[ct]sv)$/i;

function findId(wanted: string, stores: RunStore[]): string {
  const store = stores.find((each) => orUndefined(() => findRun(each, wanted))) ?? (stores[0] as RunStore);
  return wanted === "last" ? findLastRun(store, currentFolder(), false) : findRun(store, wanted);
}

/** Lists the runs oldest first. An evaluation's attempts came from cases, and a waiting run has no answer yet. */
function selectRuns(args: Arguments): HomeRun[] {
  const stores = openHomes(args);
  const filter = readRunFilter(args);
  const ids = args.words.length ? args.words.map((wanted) => findId(wanted, stores)) : undefined;
  const isWanted = ({ run }: HomeRun): boolean =>
    ids !== undefined || (run.kind !== "eval" && (run.status !== "waiting" || filter.status === "waiting"));
  return [...filterHomes(stores, { ...filter, ids })].filter(isWanted).reverse();
}

export async function casesCommand(args: Arguments): Promise<number> {
  const fix = "Name a JSONL or CSV file, as in --to agents/cases.jsonl.";
  const to = args.read("to", (text) => (CASES_FILE.test(text) ? text : undefined), fix) ?? args.required("to", fix);
  const step = args.text("step");
  const columns = mapValues(args.pairs("set", "must_pass=true") ?? {}, (value) =>
    /^(true|false)$/.test(value) ? value === "true" : value,
  );
  const redactor = createRedactor([], await Variables.load(process.env, currentFolder()));
  const runs = selectRuns(args);
  let skipped = 0;
  const skip = (id: string, problem: string): never[] => {
    skipped++;
    warn(`Skipped ${id}: ${firstLine(problem)}`);
    return [];
  };
  const cases = runs.flatMap(({ store, run: { id, status } }): NewCase[] => {
    if (status === "running") return skip(id, "It is still running.");
    try {
      const built = buildCases(StoredRun.read(store, id), step, redactor);
      return built.flatMap((each) => (each.problem ? skip(each.id, each.problem) : [each]));
    } catch (error) {
      return skip(id, errorMessage(error));
    }
  });
  if (runs.length && !cases.length && !skipped)
    throw new UserError(`None of these runs has run an agent in a step ${quote(step)}.`, "`odd show ID` lists a run's steps.");

  const added = cases.length ? await addCases(to, cases, columns) : [];
  for (const { id, losses } of added) for (const loss of losses) warn(`Case ${id}: ${loss}`);
  const agents = unique(added.map(({ agent }) => quote(agent)));
  if (agents.length > 1)
    warn(`These cases are of ${joinWords(agents, "and")}, but an evaluation has one agent. --agent selects one.`);
  const known = cases.length > added.length ? ` It already had ${cases.length - added.length}.` : "";
  if (runs.length) stderr.lines([`Added ${count(added.length, "case")} to ${oneLine(to)}.${known}`]);
  else stderr.lines(["No run matches, so nothing was added."]);
  return skipped ? EXIT.failed : EXIT.done;
}
