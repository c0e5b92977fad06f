// A guard is a step whose failure keeps other steps from running: an approval, a question, a script, an agent with checks, or a workflow.
import { isWorkflow, listAgentTree, listAllSteps, listScripts } from "../../config/agent-config.js";
import { asksPerson, type Step } from "../../config/steps.js";
import { narrows, under, type Verdict, widens } from "../change.js";
import { keepsMeaning } from "./conditions.js";
import { listConditions, listLoops, listPath, listSharedGroups, type Matching, type PlacedStep, runsBefore } from "./match.js";

/** A caller, or a CI job, acts on a workflow that ends as `done`. So the end needs its approvals as a step does. */
const END: PlacedStep = {
  step: { kind: "steps", name: "", continue_on_error: false, steps: [], parallel: false },
  groups: [],
  order: Infinity,
};

/** How a guard holds back one step. */
interface Protection {
  /** The expressions that decide whether the guard counts. */
  conditions: string[];
  /** The guard comes later in a loop, and so holds back only the following rounds. */
  isFromSecondRound: boolean;
  /** How many loops repeat the step and not the guard. */
  unguardedLoops: number;
}

function findProtection(guard: PlacedStep, target: PlacedStep): Protection | undefined {
  const shared = listSharedGroups(guard, target);
  const isFromSecondRound = !runsBefore(guard, target);
  const depth = isFromSecondRound ? shared.findLastIndex((group) => group.until !== undefined) + 1 : shared.length;
  // A failure that a shared group tolerates still skips the rest of that group.
  const own = listPath(guard).slice(depth);
  const tolerant = own.findIndex((step) => step.continue_on_error);
  // A loop can turn a tolerated failure into one of its own, as when it asks again until a person agrees.
  const loopEnds = tolerant < 0 ? [] : listLoops(guard.groups.slice(depth, depth + tolerant)).map(({ until = "" }) => until);
  if (guard === target || (isFromSecondRound && !depth) || (tolerant >= 0 && !loopEnds.length)) return undefined;
  const conditions = [...listConditions(own), ...loopEnds.map((until) => `until ${until.trim()}`)];
  return { conditions, isFromSecondRound, unguardedLoops: listLoops(target.groups.slice(depth)).length };
}

function isAsStrong(now: Protection | undefined, old: Protection, guard: PlacedStep, matching: Matching): boolean {
  return (
    now !== undefined &&
    (old.isFromSecondRound || !now.isFromSecondRound) &&
    now.unguardedLoops <= old.unguardedLoops &&
    now.conditions.every((each) => old.conditions.includes(each) && keepsMeaning(each, guard, matching))
  );
}

function needsApproval({ step, agent }: PlacedStep): boolean {
  const inner = agent && isWorkflow(agent) ? listAgentTree(agent).flatMap(({ config }) => listAllSteps(config)) : [];
  return [step, ...inner].some(asksPerson);
}

/** An action has effects as a script has, so it counts as one. */
function runsScripts({ step, agent }: PlacedStep): boolean {
  if (!agent) return step.kind === "run" || step.kind === "action";
  const configs = listAgentTree(agent).map(({ config }) => config);
  return configs.some((config) => Object.keys(config.actions).length || (isWorkflow(agent) && listScripts(config).length));
}

/** An agent's checks vouch only for the work that was done before them. */
function skipsWork(guard: PlacedStep, { kept }: Matching): boolean {
  const newGuard = kept.get(guard);
  return [...kept].some(
    ([old, now]) => !asksPerson(old.step) && runsBefore(old, guard) && !(newGuard && runsBefore(now, newGuard)),
  );
}

/** Lists the steps that a guard held back, and no longer does as surely. An agent's checks count as a guard only of scripts. */
function listFreedSteps(guard: PlacedStep, matching: Matching): PlacedStep[] {
  const newGuard = matching.kept.get(guard);
  const isAgent = guard.agent !== undefined && !isWorkflow(guard.agent);
  const pairs = [...matching.kept].filter(([target]) => (isAgent ? runsScripts(target) : !asksPerson(target.step)));
  const hasMoved = isAgent && skipsWork(guard, matching);
  if (needsApproval(guard)) pairs.push([END, END]);
  return pairs.flatMap(([target, newTarget]) => {
    const [old, now] = [findProtection(guard, target), newGuard && findProtection(newGuard, newTarget)];
    return old && (hasMoved || !isAsStrong(now, old, guard, matching)) ? newTarget : [];
  });
}

const nameAnswer = ({ kind }: Step): string => (kind === "question" ? "answer" : "approval");

function describeSteps(targets: PlacedStep[]): string {
  const names = targets.filter((target) => target !== END).map(({ step }) => step.name);
  return names.length ? `${names.length > 1 ? "steps" : "step"} ${names.join(", ")} can run` : "the workflow can succeed";
}

export function compareGuards(matching: Matching): Verdict[] {
  const guards = matching.before.filter(({ agent }) => !agent || isWorkflow(agent) || agent.config.checks.length > 0);
  const weakened = guards.flatMap((guard) => {
    const freed = listFreedSteps(guard, matching);
    const without = needsApproval(guard) ? `without this ${nameAnswer(guard.step)}` : "although this step has not succeeded";
    return freed.length ? under(guard.step.name, [widens(`${describeSteps(freed)} ${without}`)]) : [];
  });
  const requests = matching.added.map(({ step }) => step).filter(asksPerson);
  return [...weakened, ...requests.flatMap((step) => under(step.name, [narrows(`asks for an ${nameAnswer(step)}`)]))];
}
