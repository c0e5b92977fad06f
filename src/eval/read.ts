// Reads evaluations, and checks that their agents can take their cases.

import { InvalidRowsError, type Row, RowReader } from "../batch/rows.js";
import type { AgentDefinition } from "../config/agent-config.js";
import type { Finding } from "../config/diagnostic.js";
import { isEvalFile } from "../config/discover.js";
import type { LoadContext } from "../config/files.js";
import type { AgentReader } from "../config/load.js";
import { type Case, type Cases, reportCasesError, reportInvalidCase } from "../config/suites/eval-cases.js";
import { type Evaluation, readEvaluation } from "../config/suites/eval-file.js";
import { type Entry, normalizeColumn } from "../config/tables/table.js";
import { loadTrialFiles } from "../testing/suites.js";
import { relativePath } from "../util/files.js";
import { mapValues } from "../util/json.js";

/** Builds one row for each case. Agents differ in their inputs, so each arm has its own rows. */
export function buildCaseRows({ file, list }: Cases, { config }: AgentDefinition, where: LoadContext): Promise<Row[]> {
  const hasOwnTask = config.task !== undefined && !Object.hasOwn(config.inputs, "task");
  const withoutTask = ({ data, ...entry }: Case): Entry => ({
    ...entry,
    data: mapValues(data, (value, column) => (normalizeColumn(column) === "task" ? null : value)),
  });
  const entries = list.map((each) => (each.usesAgentTask && hasOwnTask ? withoutTask(each) : each));
  return new RowReader(relativePath(where.cwd, file), config, { inputs: {}, where }).buildRows(entries);
}

/** Reports all that is wrong with an evaluation. It needs no key. */
export async function checkEvaluation(file: string, reader: AgentReader): Promise<Evaluation | undefined> {
  const evaluation = await readEvaluation(file, reader);
  if (!evaluation) return undefined;
  const { cases, agent } = evaluation;
  try {
    await buildCaseRows(cases, agent, reader.where);
  } catch (error) {
    if (!(error instanceof InvalidRowsError)) reportCasesError(error, cases.place, reader.problems);
    else for (const { index, problem } of error.problems) reportInvalidCase(cases, index, problem, reader);
  }
  return evaluation;
}

/** Rejects if a file has an error. */
export async function loadEvaluations(
  paths: string[],
  where: LoadContext,
): Promise<{ evaluations: Evaluation[]; warnings: Finding[] }> {
  const kind = { noun: "an evaluation", pattern: "*.eval.yaml", matches: isEvalFile, read: checkEvaluation };
  const { loaded, warnings } = await loadTrialFiles(paths, where, kind);
  return { evaluations: loaded, warnings };
}
