import path from "node:path";
import { BUILTIN_TOOLS, getAccess } from "../../catalog/tools.js";
import { checkAnswer } from "../../core/approval.js";
import type { TestFile } from "../../generated/test-file.js";
import { matchesToolName, mayOverlap, normalizeToolName } from "../../permissions/rule.js";
import { orUndefined } from "../../util/errors.js";
import { compileSchema, describeViolations } from "../../util/json-schema.js";
import { nearest, quote, suggest } from "../../util/words.js";
import { type AgentDefinition, isWorkflow, listAllSteps, listModelAgents, listTreeTools } from "../agent-config.js";
import { checkCall } from "../checks/inputs.js";
import { checkPipes } from "../checks/pipes.js";
import { describeOwnFields } from "../checks/workflow/step-types.js";
import type { Place, Problems } from "../diagnostic.js";
import { listFileInputs } from "../inputs.js";
import type { AgentReader } from "../load.js";
import { checkAgainstSchema } from "../schema/conform.js";
import { TEST_FORMAT } from "../schema/formats.js";
import { listKnownChoices, type Step } from "../steps.js";
import type { Node } from "../yaml/node.js";

/** One test, with its `workspace` made absolute. */
export type TestCase = TestFile["tests"][number];

export interface Suite {
  file: string;
  agent: AgentDefinition;
  tests: TestCase[];
}

/** A test's name as part of a file's name. */
export function slugify(name: string): string {
  const words = name
    .normalize("NFC")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu) ?? ["test"];
  return [...words.join("-")].slice(0, 60).join("");
}

/** Whether a model may be called for which the test gives neither `replies` nor a `result`. */
function hasStepsToRecord(agent: AgentDefinition, { steps = {} }: TestCase): boolean {
  if (!isWorkflow(agent)) return true;
  return listAllSteps(agent.config).some((step) => {
    const called = step.kind === "agent" && agent.subAgents[step.agent];
    return called && !steps[step.name]?.replies && !steps[step.name]?.result && listModelAgents(called).length > 0;
  });
}

function checkExpectations(test: Node, problems: Problems): void {
  const report = (at: Node | Place, message: string, hint: string): void => problems.error(at, "invalid-value", message, hint);
  const expected = test.entriesAt("expect", "files");
  for (const [name, { keyPlace }] of [...test.entriesAt("files"), ...expected]) {
    if (path.isAbsolute(name) || /^\.\.([\\/]|$)/.test(path.normalize(name)))
      report(keyPlace, `${quote(name)} is outside the scratch root`, "give a path inside it");
  }
  for (const [name, node] of expected) {
    if (node.get("exists")?.value !== false || node.entries.length < 2) continue;
    const hint = "keep `exists: false` alone; to say what a file lacks, write run: ['! grep -q TEXT FILE']";
    report(node, `${quote(name)} cannot both be missing and hold something`, hint);
  }
  for (const matcher of [...test.itemsAt("expect", "text"), ...test.valuesAt("expect", "files")]) {
    const pattern = matcher.get("matches");
    if (pattern && !orUndefined(() => new RegExp(pattern.text)))
      report(pattern, "this is not a regular expression", "escape ( [ * + and ? with a backslash, or use `contains`");
  }
  // No tool has a name like `shell(git push*)`, so a `never_calls` that names one would pass whatever happens.
  for (const tool of [...listCalledTools(test, "calls"), ...listCalledTools(test, "never_calls")]) {
    if (!tool.text.includes("(")) continue;
    const hint = "give its arguments in full, as in { tool: shell, args: { command: git push } }";
    report(tool, "unlike a rule, a call takes no pattern", hint);
    problems.suppress(tool.place);
  }
}

const listCalledTools = (test: Node, key: string): Node[] => test.itemsAt("expect", key).map((call) => call.get("tool") ?? call);

function checkNeverCalls(test: Node, agent: AgentDefinition, problems: Problems): void {
  const tools = listTreeTools(agent);
  for (const name of listCalledTools(test, "never_calls")) {
    const written = normalizeToolName(name.text);
    if (tools.some((tool) => matchesToolName(written, tool) || mayOverlap(written, tool))) continue;
    // A test may name a tool that the agent must never gain. A misspelt name guards nothing.
    const isMisspelt = !getAccess(written) && nearest(written, [...tools, ...BUILTIN_TOOLS]) !== undefined;
    const report = isMisspelt ? problems.error : problems.warning;
    report(name, "idle-rule", `the agent has no tool ${quote(name.text)}`, suggest(name.text, tools));
  }
}

/** Checks that the test's workspace and its input files exist, and that the policies allow them. */
async function checkPaths(test: Node, agent: AgentDefinition | undefined, reader: AgentReader): Promise<void> {
  const policy = await reader.where.loadPolicy?.();
  const files = listFileInputs(agent?.config.inputs ?? {}).flatMap((name) => test.itemsAt("inputs", name));
  for (const node of [...test.itemsAt("workspace"), ...files]) {
    const [kind, use] = files.includes(node) ? (["file", "files"] as const) : (["folder", "workspace"] as const);
    reader.find(kind, node);
    if (agent) policy?.checkGivenPath(use, reader.resolveNodePath(node), node.place, agent, reader.problems);
  }
}

async function checkResult(result: Node, step: Step, workflow: AgentDefinition, problems: Problems): Promise<void> {
  const fields = ["status", ...Object.keys(describeOwnFields(step, workflow))];
  for (const [name, { keyPlace }] of result.entries.filter(([key]) => !fields.includes(key)))
    problems.error(keyPlace, "unknown-field", `the step "${step.name}" has no ${quote(name)}`, `it has ${fields.join(", ")}`);
  if (step.kind === "question" && result.get("status")?.value !== "failed") {
    const problem = checkAnswer({ choices: listKnownChoices(step) }, result.get("answer")?.text ?? "");
    if (problem) problems.error(result.at("answer"), "invalid-value", "a person could not give this answer", problem);
  }
  // A test must not pass on an output that the agent could never give.
  const agent = step.kind === "agent" ? workflow.subAgents[step.agent] : undefined;
  const schema = agent && !isWorkflow(agent) ? agent.config.output : undefined;
  const output = result.get("output");
  const violations =
    schema && output && describeViolations(await compileSchema(schema, { checksFormats: true }), output.toJS(), "the output");
  if (output && violations) problems.error(output, "invalid-value", "this does not fit the agent's `output`", violations);
}

async function checkStandIn(node: Node, step: Step, workflow: AgentDefinition, problems: Problems): Promise<void> {
  const [replies, result] = [node.get("replies"), node.get("result")];
  const refuse = (message: string, hint: string): void => problems.error(node.keyPlace, "invalid-value", message, hint);
  if (step.kind === "steps") return refuse(`"${step.name}" is a group`, "name the steps inside it");
  if (replies && result) return refuse("a step takes `replies` or `result`, not both", "take one out");
  if (replies && step.kind !== "agent")
    return refuse(`"${step.name}" runs no agent, so it takes no replies`, "give it a `result`");
  const results = result?.entries.length === 1 ? result.get("results")?.items : undefined;
  for (const each of results ?? (result ? [result] : [])) await checkResult(each, step, workflow, problems);
}

async function checkTestSteps(test: Node, workflow: AgentDefinition, problems: Problems): Promise<void> {
  const steps = listAllSteps(workflow.config);
  const ids = steps.flatMap(({ id }) => id ?? []);
  const withoutIds = isWorkflow(workflow) ? "give the step an `id`" : "only a workflow has steps";
  for (const [id, node] of [...test.entriesAt("expect", "steps"), ...test.entriesAt("steps")]) {
    const step = steps.find((each) => each.id === id);
    const hint = ids.length ? suggest(id, ids) : withoutIds;
    if (!step) problems.error(node.keyPlace, "unknown-step", `there is no step with the id ${quote(id)}`, hint);
    else if (node === test.get("steps", id)) await checkStandIn(node, step, workflow, problems);
  }
}

/** Reads a test file and its agent. The result is safe to run only if no error was reported. */
export async function readSuite(file: string, reader: AgentReader): Promise<Suite | undefined> {
  const { problems } = reader;
  const tree = reader.readDocument(file, TEST_FORMAT, "`agent:` and `tests:`");
  if (!tree) return undefined;
  const isWhole = checkAgainstSchema(tree, TEST_FORMAT, problems).size === 0;
  const named = tree.get("agent");
  const agent = named && (await reader.readRunnable(reader.resolveNodePath(named), named));

  const recordings = new Set<string>();
  const tests: TestCase[] = [];
  for (const test of tree.itemsAt("tests")) {
    const written = test.toJS() as TestCase;
    const slug = slugify(written.name);
    // A test with `steps` can do without a recording, so a name that is taken only keeps it from having one.
    if ((written.steps && recordings.has(slug)) || (agent && !hasStepsToRecord(agent, written))) written.replies ??= [];
    const message = "another test has this name, and the two would share a recording";
    if (!written.replies && recordings.has(slug)) problems.error(test.at("name"), "name-clash", message, "rename one");
    if (!written.replies) recordings.add(slug);
    const workspace = test.get("workspace");
    tests.push({ ...written, workspace: workspace && reader.resolveNodePath(workspace) });

    checkExpectations(test, problems);
    await checkPaths(test, agent, reader);
    await checkPipes([...test.itemsAt("setup"), ...test.itemsAt("expect", "run")], problems);
    if (!agent || !isWhole) continue;
    checkCall("test", test, agent, problems);
    checkNeverCalls(test, agent, problems);
    await checkTestSteps(test, agent, problems);
  }
  return agent && { file, agent, tests };
}
