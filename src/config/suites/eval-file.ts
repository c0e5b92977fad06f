// Reads an evaluation: its agent, cases and scores.
import path from "node:path";
import { fillValue } from "../../expressions/evaluate.js";
import { ANY, SCALAR, type ValueType } from "../../expressions/value-type.js";
import type { EvalFile } from "../../generated/eval-file.js";
import type { Duration } from "../../util/duration.js";
import { orUndefined } from "../../util/errors.js";
import { asText, unique } from "../../util/json.js";
import { quote, suggest } from "../../util/words.js";
import type { AgentDefinition } from "../agent-config.js";
import { checkCall } from "../checks/inputs.js";
import { checkPipes } from "../checks/pipes.js";
import { TemplateChecker } from "../checks/template-checker.js";
import { describeOutput } from "../checks/workflow/step-types.js";
import { type Problems, startOfFile } from "../diagnostic.js";
import { resolvePath } from "../files.js";
import { listFileInputs } from "../inputs.js";
import type { AgentReader } from "../load.js";
import { checkAgainstSchema } from "../schema/conform.js";
import { EVAL_FORMAT } from "../schema/formats.js";
import { isBlank, normalizeColumn } from "../tables/table.js";
import type { Node } from "../yaml/node.js";
import { type Case, type Cases, describeCase, findCaseFolder, readCases } from "./eval-cases.js";

const ACTION: ValueType = { fields: { name: SCALAR, args: ANY, status: SCALAR, url: SCALAR, error: SCALAR } };

export interface ScriptScore {
  kind: "run";
  name: string;
  run: string | string[];
  env: Record<string, string>;
  timeout: Duration;
  /** The folder that is laid over the copy, for each case. */
  folders: Map<Case, string>;
}

export interface JudgeScore {
  kind: "agent";
  name: string;
  judge: AgentDefinition;
  task?: string;
  inputs: Record<string, string>;
}

export type Score = { kind: "expression"; name: string; expression: string } | ScriptScore | JudgeScore;

export interface Evaluation {
  file: string;
  agent: AgentDefinition;
  cases: Cases;
  repeat: number;
  scores: Score[];
  pass: Record<string, number>;
}

interface ScoreContext {
  reader: AgentReader;
  cases: Case[];
  /** This checker is for the expressions that can read an attempt. */
  checker: TemplateChecker;
  /** This checker is for the paths that odd reads outside the sandbox, which an attempt must not choose. */
  caseChecker: TemplateChecker;
}

const KEYS_BY_KIND = { run: ["run", "env", "timeout", "files"], agent: ["agent", "task", "inputs"] };

function readExpressionScore(name: string, node: Node, { checker, reader }: ScoreContext): Score {
  const { item, fields = {} } = checker.checkBare(node);
  if (item || Object.keys(fields).length)
    reader.problems.error(node, "wrong-type", "a score cannot be a list or an object", "compare one of its values");
  return { kind: "expression", name, expression: node.text };
}

async function readScriptScore(name: string, node: Node, { reader, cases, checker, caseChecker }: ScoreContext): Promise<Score> {
  await checkPipes([node.get("run")], reader.problems);
  checker.checkRun(node.get("run"));
  checker.checkTexts(node.get("env"));
  const files = node.get("files");
  const folders = new Map<Case, string>();
  for (const each of caseChecker.checkTexts(files) ? cases : []) {
    const folder = files && findCaseFolder(files, each, reader);
    if (folder) folders.set(each, folder);
  }
  const { run, env = {}, timeout = "10m" } = node.toJS() as Pick<ScriptScore, "run"> & Partial<ScriptScore>;
  return { kind: "run", name, run, env, timeout, folders };
}

async function readJudgeScore(name: string, node: Node, context: ScoreContext): Promise<Score | undefined> {
  const { reader, checker, caseChecker } = context;
  for (const key of ["task", "inputs"]) checker.checkTexts(node.get(key));
  const named = node.get("agent") as Node;
  const judge = await reader.readRunnable(reader.resolveNodePath(named), named);
  if (!judge) return undefined;
  const { fields } = describeOutput(judge);
  if (fields && !fields.score) {
    const hint = "give it an `output` with a score from 0 to 1";
    reader.problems.error(named, "unknown-field", `the judge "${judge.config.name}" has no "score" in its output`, hint);
  }
  checkCall("score", node, judge, reader.problems);
  for (const input of listFileInputs(judge.config.inputs)) caseChecker.checkTexts(node.get("inputs", input));
  const { task, inputs = {} } = node.toJS() as Partial<JudgeScore>;
  return { kind: "agent", name, judge, task, inputs };
}

async function readScore(name: string, node: Node, context: ScoreContext): Promise<Score | undefined> {
  if (typeof node.value === "string") return readExpressionScore(name, node, context);
  if (node.cutKeys) return undefined;
  const { problems } = context.reader;
  const kind = node.get("run") ? "run" : node.get("agent") && "agent";
  const hint = "add one, or write an expression";
  if (!kind) return problems.error(node, "missing-key", `the score "${name}" has neither "run" nor "agent"`, hint);
  for (const [key, { keyPlace }] of node.entries.filter(([each]) => !KEYS_BY_KIND[kind].includes(each)))
    problems.error(keyPlace, "unknown-key", `a score with "${kind}" takes no "${key}"`, "take it out");
  return kind === "run" ? readScriptScore(name, node, context) : readJudgeScore(name, node, context);
}

function checkScoreNames(tree: Node, problems: Problems): undefined {
  const names = tree.keysAt("scores");
  const hint = "add one, as in: right: text == case.want";
  if (!names.length) return problems.error(tree.at("scores"), "unknown-score", "there is no score", hint);
  for (const [name, { keyPlace }] of tree.entriesAt("pass").filter(([key]) => !names.includes(key)))
    problems.error(keyPlace, "unknown-score", `there is no score ${quote(name)}`, suggest(name, names));
}

/** The result is safe to run only if no error was reported. Whether the agent can take the cases is not checked here. */
export async function readEvaluation(file: string, reader: AgentReader): Promise<Evaluation | undefined> {
  const { problems } = reader;
  const tree = reader.readDocument(file, EVAL_FORMAT, "`agent:`, `cases:` and `scores:`");
  if (!tree) return undefined;
  if (!tree.get("agent") && ["provider", "steps", "extends"].some((key) => tree.get(key))) {
    const message = "a file named *.eval.yaml is an evaluation, and this one looks like an agent";
    return problems.error(startOfFile(tree.place.source), "not-an-evaluation", message, "take `.eval` out of the file's name");
  }
  const damaged = checkAgainstSchema(tree, EVAL_FORMAT, problems);
  const [named, casesNode] = [tree.get("agent"), tree.get("cases")];
  const agent = named && (await reader.readRunnable(reader.resolveNodePath(named), named));
  const cases = casesNode && !damaged.has("cases") ? await readCases(casesNode, agent, reader) : undefined;

  const ofCase = { case: describeCase(cases) };
  const ofAttempt = { text: SCALAR, output: describeOutput(agent), actions: { item: ACTION }, turns: SCALAR, cost: SCALAR };
  const checker = new TemplateChecker({ fields: { ...ofCase, ...ofAttempt } }, problems);
  const context = { reader, cases: cases?.list ?? [], checker, caseChecker: new TemplateChecker({ fields: ofCase }, problems) };
  const scores: Score[] = [];
  for (const [name, node] of tree.entriesAt("scores")) {
    const score = await readScore(name, node, context);
    if (score) scores.push(score);
  }
  if (!damaged.has("scores")) checkScoreNames(tree, problems);
  const { repeat = 1, pass = {} } = tree.toJS() as EvalFile;
  if (!agent || !cases) return undefined;
  const evaluation = { file, agent, cases, repeat, scores, pass };
  const policy = await reader.where.loadPolicy?.();
  for (const { workspace } of cases.list)
    if (workspace) policy?.checkGivenPath("workspace", workspace, cases.place, agent, problems);
  for (const read of policy ? [cases.file, ...listAttachedFiles(evaluation, reader.where.home)] : [])
    if (read !== file) policy?.checkGivenPath("files", read, cases.place, agent, problems);
  for (const folder of listScoreFolders(evaluation)) policy?.checkGivenPath("files", folder, tree.at("scores"), agent, problems);
  return evaluation;
}

/** The folders that scripts lay over copies. */
export const listScoreFolders = ({ scores }: Evaluation): string[] =>
  unique(scores.flatMap((score) => (score.kind === "run" ? [...score.folders.values()] : [])));

/** The files that cases attach to the agent and to its judges. */
export function listAttachedFiles({ agent, cases, scores }: Evaluation, home: string): string[] {
  const columns = listFileInputs(agent.config.inputs).map(normalizeColumn);
  const forJudges = scores.flatMap((score) =>
    score.kind === "agent" ? listFileInputs(score.judge.config.inputs).map((name) => score.inputs[name]) : [],
  );
  const values = cases.list.flatMap(({ data }) => [
    ...Object.keys(data).flatMap((column) => (columns.includes(normalizeColumn(column)) ? [data[column]] : [])),
    ...forJudges.map((input) => orUndefined(() => fillValue(input, { case: data }))),
  ]);
  return unique(values.flatMap((value) => (isBlank(value) ? [] : resolvePath(asText(value), path.dirname(cases.file), home))));
}
