import { EventEmitter, once } from "node:events";
import type { Step } from "../config/steps.js";
import type { TestCase } from "../config/suites/test-file.js";
import { MAIN } from "../core/events.js";
import type { RunError } from "../core/result.js";
import type { JsonObject } from "../util/json.js";
import { nextSteps } from "../workflow/next-steps.js";
import { attemptStep, labelStep, type StepRunner } from "../workflow/run-step.js";
import type { WorkflowState } from "../workflow/state.js";

const DEFAULTS: Partial<Record<Step["kind"], JsonObject>> = {
  agent: { text: "", output: null },
  run: { exit_code: 0, stdout: "", stderr: "" },
  approve: { by: "test" },
  action: { output: null },
  question: { by: "test" },
};

/** Says how a step ends when a test gives its result. `results` has one for each item, or else for each round. */
function readResult(given: JsonObject, { kind }: Step, number: number): { result?: JsonObject; error?: RunError } {
  const own: JsonObject | undefined = Array.isArray(given.results) ? given.results[number - 1] : given;
  if (!own) throw new Error("The test's `results` have none for this item or round.");
  const { status, ...fields } = own;
  const hasFailed = status === "failed" || Boolean(fields.exit_code) || fields.approved === false;
  const result = { ...DEFAULTS[kind], ...(hasFailed && kind === "run" && { exit_code: 1 }), ...fields };
  if (!hasFailed) return { result };
  const error: RunError = { kind: "step", message: "The test gives it a failed result." };
  return { result: kind === "agent" ? undefined : result, error };
}

/** Runs the steps of a workflow under test. A step to which the test gives a `result` is not run. */
export class TestSteps {
  readonly #begun = new Set<string>();
  /** How often each step has been given a result. */
  readonly #rounds = new Map<Step, number>();
  readonly #progress = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly given: TestCase["steps"],
    /** Whether agent steps share a list of replies, and so must take them in the order of the file and of the items. */
    private readonly isOrdered: boolean,
  ) {}

  /** Call it after each event of the run, since an event may let a waiting step start. */
  onProgress(): void {
    this.#progress.emit("event");
  }

  readonly run: StepRunner = async (run, state, workflow, site) => {
    const { step, place } = run;
    this.#begun.add(place.position);
    while (this.isOrdered && step.kind === "agent" && !this.#isNext(place.position, state))
      await once(this.#progress, "event", { signal: site.signal });
    const result = state.thread === MAIN ? this.given?.[step.name]?.result : undefined;
    if (!result) return attemptStep(run, state, workflow, site);
    // An action step still proposes, so that `expect.actions` sees it. The result stands in for the response.
    if (step.kind === "action") await attemptStep(run, state, workflow, site);
    else await site.thread.record({ type: "step.started", ...place, label: labelStep(step, workflow.definition) });
    const round = (this.#rounds.get(step) ?? 0) + 1;
    this.#rounds.set(step, round);
    return readResult(result, step, place.item ?? round);
  };

  #isNext(position: string, state: WorkflowState): boolean {
    const [first] = nextSteps(state, this.#begun);
    return first?.kind === "run" && first.run.place.position === position;
  }
}
