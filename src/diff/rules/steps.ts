import type { AgentDefinition, WorkflowDefinition } from "../../config/agent-config.js";
import { isWorkflow, listAgentTree, listServers, runsCommands } from "../../config/agent-config.js";
import { asksPerson, listStatusCalls, mayReadOutput, type Step } from "../../config/steps.js";
import { changed, difference, narrows, shown, under, type Verdict, widens } from "../change.js";
import {
  byKey,
  type Comparers,
  compareLimit,
  compareSentValues,
  grants,
  isNeutral,
  isWider,
  orSandbox,
  reworded,
  toggle,
} from "../comparers.js";
import { keepsMeaning } from "../steps/conditions.js";
import { compareGuards } from "../steps/guards.js";
import { listConditions, listLoops, listPath, type Matching, matchSteps, type PlacedStep } from "../steps/match.js";
import type { Comparison } from "../version.js";

/** Whether an input is only ever part of a prompt. */
const onlyPrompts = (top: AgentDefinition): boolean =>
  listAgentTree(top).every((agent) => {
    const { inputs, actions } = agent.config;
    const takesFile = Object.values(inputs).some(({ type }) => type === "file");
    const reachesOut = listServers(agent.config).length > 0 || Object.keys(actions).length > 0;
    return !isWorkflow(agent) && !runsCommands(agent.config) && !reachesOut && !takesFile;
  });

/** A condition such as `answer != 'no'` holds for every answer that is new. */
function compareChoices(before: string[] | undefined, after: string[] | undefined): Verdict[] {
  const takesMore = before !== undefined && (after === undefined || difference(after, before).length > 0);
  return changed(takesMore ? "widens" : "neutral", before, after);
}

/** The keys that every step has are judged with the groups around it, in `compareFlow` and `compareGuards`. */
type OwnKeys<Kind> = Omit<Extract<Step, { kind: Kind }>, "kind" | "name" | "id" | "if" | "continue_on_error" | "agent">;
type StepComparison = Comparison & Pick<PlacedStep, "agent">;

const REPETITION = { for_each: isWider, concurrency: isNeutral };

const STEP_COMPARERS: { [Kind in Exclude<Step["kind"], "steps">]: Comparers<OwnKeys<Kind>, StepComparison> } = {
  run: {
    run: isWider,
    env: compareSentValues,
    credentials: grants("gets the credential", "no longer gets the credential"),
    timeout: orSandbox("timeout", compareLimit),
    rerun: toggle(widens("runs again after a crash, without an approval"), narrows("asks before it runs again")),
    ...REPETITION,
  },
  agent: {
    task: reworded,
    inputs: (before, after, { agent }) => changed(agent && onlyPrompts(agent) ? "neutral" : "widens", before, after),
    ...REPETITION,
  },
  action: { action: isWider, args: isWider, ...REPETITION },
  approve: { approve: reworded },
  question: { question: reworded, choices: compareChoices },
};

/** Matched steps are of the same kind, and are never groups. */
function compareOwnKeys({ step: old }: PlacedStep, { step, agent }: PlacedStep, comparison: Comparison): Verdict[] {
  const comparers = STEP_COMPARERS[step.kind as keyof typeof STEP_COMPARERS];
  return byKey<object, StepComparison>(comparers)(old, step, { ...comparison, agent });
}

const isTolerated = (placed: PlacedStep): boolean => listPath(placed).some((step) => step.continue_on_error);

/** A request that is made after a denial can overturn it, for a later step that reads the new answer. */
function compareStatusCalls(old: PlacedStep, now: PlacedStep): Verdict[] {
  const [before = [], after = []] = [old, now].map((placed) => listConditions(listPath(placed)).flatMap(listStatusCalls));
  return difference(after, before).map((name) => widens(`calls ${name}(), so it can run after a failure or a denial`));
}

/** Compares whether, and how often, an agent or a script runs. */
function compareFlow(old: PlacedStep, now: PlacedStep, matching: Matching): Verdict[] {
  const [oldConditions, conditions] = [listConditions(listPath(old)), listConditions(listPath(now))];
  const [oldLoops, loops] = [listLoops(old.groups), listLoops(now.groups)];
  const [oldEnds = [], ends = []] = [oldLoops, loops].map((list) => list.map(({ until = "" }) => until.trim()));
  const kept = [...oldConditions, ...oldEnds].filter((each) => conditions.includes(each) || ends.includes(each));
  const rounds = oldLoops.flatMap((loop, index) => (loops[index] ? compareLimit(loop.max_rounds, loops[index].max_rounds) : []));
  return [
    ...difference(oldConditions, conditions).map((each) => widens(`no longer runs only if ${shown(each)}`)),
    ...difference(conditions, oldConditions).map((each) =>
      listStatusCalls(each).length
        ? widens(`runs if ${shown(each)}, also after a failure or a denial`)
        : narrows(`runs only if ${shown(each)}`),
    ),
    ...kept
      .filter((each) => !keepsMeaning(each, old, matching))
      .map((each) => widens(`depends on ${shown(each)}, and a step that this reads runs differently`)),
    ...(now.agent && isTolerated(now) && !isTolerated(old) ? [widens("its failure no longer fails the run")] : []),
    ...under("until", isWider(oldEnds, ends)),
    ...under("max_rounds", rounds),
  ];
}

function describeWork({ step, agent }: PlacedStep): string {
  if (step.kind === "run") return shown(step.run);
  return step.kind === "action" ? `the action ${step.action}` : `the agent ${agent?.config.name}`;
}

export function compareSteps(comparison: Comparison<WorkflowDefinition>): Verdict[] {
  const [oldWorkflow, workflow] = [comparison.before.agent, comparison.after.agent];
  const matching = matchSteps(oldWorkflow, workflow);
  const { before, kept, added } = matching;
  const works = ({ step }: PlacedStep): boolean => !asksPerson(step);
  const removed = before.filter((old) => !kept.has(old));
  const verdicts = [
    ...compareGuards(matching),
    ...added.filter(works).flatMap((now) => under(now.step.name, [widens(`runs ${describeWork(now)}`)])),
    ...removed.filter(works).flatMap((old) => under(old.step.name, [narrows(`no longer runs ${describeWork(old)}`)])),
    ...[...kept].flatMap(([old, now]) => {
      const flow = works(now) ? compareFlow(old, now, matching) : compareStatusCalls(old, now);
      return under(now.step.name, [...compareOwnKeys(old, now, comparison), ...flow]);
    }),
  ];
  const rearranged = "the steps are arranged differently, and each needs the approvals that it needed";
  return verdicts.length ? verdicts : changed("neutral", oldWorkflow.config.steps, workflow.config.steps, rearranged);
}

interface AgentPair {
  from: AgentDefinition;
  to: AgentDefinition;
  isOutputRead: boolean;
}

/** Pairs the two versions of each agent that a step runs on both sides. `isResultRead` says whether a step above reads the result. */
export function pairStepAgents(before: WorkflowDefinition, after: WorkflowDefinition, isResultRead = false): AgentPair[] {
  const pairs: AgentPair[] = [];
  for (const [{ agent: from }, { agent: to, step }] of matchSteps(before, after).kept) {
    if (!from || !to) continue;
    const isOutputRead = mayReadOutput(after.config, step, isResultRead);
    const known = pairs.find((pair) => pair.from === from && pair.to === to);
    if (known) known.isOutputRead ||= isOutputRead;
    else pairs.push({ from, to, isOutputRead });
  }
  return pairs;
}
