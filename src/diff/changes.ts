// `odd diff`: reads the two versions of each file, and has them compared.
import path from "node:path";
import { type AgentDefinition, isWorkflow, listAllSteps, listRoutes, listToolPatterns } from "../config/agent-config.js";
import type { PolicyContext } from "../config/agent-policy.js";
import { type Finding, InvalidFileError, isError } from "../config/diagnostic.js";
import { checkAgentPath, isEvalFile, isTestFile } from "../config/discover.js";
import type { LoadContext } from "../config/files.js";
import { AgentReader } from "../config/load.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { relativePath } from "../util/files.js";
import { unique } from "../util/json.js";
import { count } from "../util/words.js";
import { type Change, narrows, under, type Verdict, widens } from "./change.js";
import { createCheckoutForCommit, createCheckoutForFiles } from "./checkout.js";
import { type BaseFlags, filesAtMergeBase } from "./commit.js";
import { compareAgents } from "./compare.js";
import { findFiles, listAgents } from "./find-files.js";
import { compareSuites, readEvalSuite, readTestSuite } from "./rules/suites.js";
import { type Checkout, type Comparison, readContent } from "./version.js";

interface Sides {
  base: LoadContext;
  now: LoadContext;
  checkout: Checkout;
}

type Parser<Content> = (file: string, reader: AgentReader) => Promise<Content | undefined>;
type Parsed<Content> = { content?: Content; errors: Finding[] };

const readAgent = (file: string, reader: AgentReader) => reader.read(file);

/** A missing file has neither content nor errors. */
async function parse<Content>(parser: Parser<Content>, file: string, where: LoadContext): Promise<Parsed<Content>> {
  const reader = new AgentReader(where);
  const content = where.files.stat(file) && (await parser(file, reader));
  return { content, errors: reader.problems.findings(where.cwd).filter(isError) };
}

/** The old version may exceed a policy: the change may be what brings it within. */
const withoutPolicy = (where: PolicyContext): PolicyContext => ({ ...where, loadPolicy: undefined });

const pair = (before: AgentDefinition, after: AgentDefinition, { base, now, checkout }: Sides): Comparison => ({
  before: { agent: before, files: base.files },
  after: { agent: after, files: now.files },
  cwd: now.cwd,
  checkout,
});

const toChanges = (file: string, verdicts: Verdict[], { cwd }: LoadContext): Change[] =>
  verdicts.map(({ key = "agent", effect, message }) => ({ file: relativePath(cwd, file), key, effect, message }));

export async function changesBetween(oldFile: string, newFile: string, now: PolicyContext): Promise<Change[]> {
  const wrongPath = checkAgentPath(oldFile, now) ?? checkAgentPath(newFile, now);
  if (wrongPath) throw wrongPath;
  const load = async (file: string, where: LoadContext): Promise<AgentDefinition> => {
    const { content, errors } = await parse(readAgent, path.resolve(where.cwd, file), where);
    if (!content || errors.length) throw new InvalidFileError(errors);
    return content.agent;
  };
  const [before, after] = [await load(oldFile, withoutPolicy(now)), await load(newFile, now)];
  const checkout = createCheckoutForFiles([before.file, after.file], now);
  return toChanges(after.file, compareAgents(pair(before, after, { base: now, now, checkout })), now);
}

function describeNew({ config }: AgentDefinition): string {
  const { network, read_only, isolation } = config.sandbox;
  const reach = typeof network === "boolean" ? (network ? "any host" : "no network") : network.join(", ");
  const what = isWorkflow(config)
    ? `workflow, with ${count(listAllSteps(config).length, "step")}`
    : `agent, with ${listToolPatterns(config).join(", ") || "no tools"}`;
  return `a new ${what}; ${read_only ? "read-only; " : ""}${reach}; isolation ${isolation}`;
}

/** A file that is invalid here may run on another machine, so it widens if it changed or `wasValid`. A deleted one runs nowhere. */
function judgeInvalid(file: string, [error]: Finding[], { base, now }: Sides, wasValid = false): Verdict[] {
  const text = readContent(file, now.files);
  const isChanged = text?.trim() && (wasValid || text !== readContent(file, base.files));
  return isChanged ? [widens(`cannot be compared, since it is not valid: ${error?.message}`)] : [];
}

/** An agent that was there, but that `odd diff` did not cover, has never been judged, and so counts as new. */
async function compareAgentFile(file: string, sides: Sides, wasCovered: boolean, isInSkill: boolean): Promise<Verdict[]> {
  const now = await parse(readAgent, file, sides.now);
  const old: typeof now = wasCovered ? await parse(readAgent, file, sides.base) : { errors: [] };
  const looksLikeAgent = ({ content }: typeof now) =>
    content && (content.lacksBase || listRoutes(content.agent.config).some(({ provider, model }) => provider.name && model.id));
  // A skill's own YAML files are not agents, and need not be valid as such.
  if (isInSkill && ![old, now].some(looksLikeAgent)) return [];
  if (isInSkill && now.errors.length) return judgeInvalid(file, now.errors, sides);
  if (now.errors.length) throw new InvalidFileError(now.errors);

  // A partial file is no agent. A change to it shows in the agents that extend it.
  const [before, after] = [old, now].map(({ content }) => (content?.partial === undefined ? content?.agent : undefined));
  const [oldError] = old.errors;
  if (!after) return before || oldError ? [narrows("the agent is gone")] : [];
  if (before && !oldError) return compareAgents(pair(before, after, sides));
  const sources = (oldError ? after.sources : [file]).map((each) => sides.now.files.identify(each));
  const unknown = sources.map(sides.checkout.explainUnknown).find(Boolean);
  if (unknown) return [widens(`cannot be compared: ${unknown}`)];
  return [widens(oldError ? `counts as new, since it was not valid before: ${oldError.message}` : describeNew(after))];
}

async function compareSuiteFile(file: string, sides: Sides): Promise<Verdict[]> {
  const isEval = isEvalFile(file);
  const parser = isEval ? readEvalSuite : readTestSuite;
  const [old, { content: after, errors }] = [await parse(parser, file, sides.base), await parse(parser, file, sides.now)];
  const before = old.errors.length ? undefined : old.content;
  if (after && !errors.length) return compareSuites(before, after, pair((before ?? after).agent, after.agent, sides));
  // An evaluation's cases are in another file, so it can become invalid while its own text stays the same.
  return under(isEval ? "cases" : "tests", judgeInvalid(file, errors, sides, isEval && before !== undefined));
}

/** Compares the work tree with the merge base that `flags` name. */
export async function changesSince(flags: BaseFlags, paths: string[], now: PolicyContext, env: Environment): Promise<Change[]> {
  const policy = await now.loadPolicy?.();
  const commit = filesAtMergeBase(flags, now.cwd, env);
  const base = { ...withoutPolicy(now), files: commit };
  const sides = { base, now, checkout: createCheckoutForCommit(commit, now) };
  const targets = (paths.length ? paths : ["agents"]).map((written) => path.resolve(now.cwd, written));
  const found = targets.flatMap((target) => {
    const both = [now, base].map((where) => findFiles([target], where));
    if (both.flatMap(listAgents).length || isTestFile(target)) return both;
    const message = `Found no agent in ${relativePath(now.cwd, target)}, now or at ${flags.revision ?? flags.folder}.`;
    throw new UserError(message, "Name the files or the folder that holds them.");
  });
  const listed = found.flatMap(({ files }) => files);
  const named = found.flatMap((each) => each.named);
  const inSkills = found.flatMap((each) => each.inSkills);
  const covered = [...listed, ...inSkills, ...listAgents(findFiles([...targets, path.resolve(now.cwd, "agents")], base))];

  const changes: Change[] = [];
  for (const file of unique([...listed, ...named, ...inSkills]).filter((each) => !policy?.hasFile(each))) {
    const isSuite = isEvalFile(file) || (isTestFile(file) && !named.includes(file));
    const isInSkill = !listed.includes(file) && !named.includes(file);
    const verdicts = isSuite ? compareSuiteFile(file, sides) : compareAgentFile(file, sides, covered.includes(file), isInSkill);
    changes.push(...toChanges(file, await verdicts, now));
  }
  return changes;
}
