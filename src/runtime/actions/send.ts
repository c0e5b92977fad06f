// Sends proposals. It keeps no state: each step is recorded before its effect, so a resume continues where this stopped.

import { isDeepStrictEqual } from "node:util";
import { listActionSecrets } from "../../config/actions.js";
import { listAgentTree } from "../../config/agent-config.js";
import { readRuleSet } from "../../config/denials.js";
import { type ActionEnding, type ActionRecord, isSettled, locateRequest, type Preview } from "../../core/action-state.js";
import type { Decision } from "../../core/approval.js";
import { DONE, failed, getAbortOutcome, type Outcome, WAITING } from "../../core/result.js";
import { checkToolPermission } from "../../permissions/permissions.js";
import { pause } from "../../util/async.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { hashJson } from "../../util/hash.js";
import { unique } from "../../util/json.js";
import { listPolicyRules } from "../agent/rights.js";
import type { RunResources } from "../resources.js";
import { type ActionSite, type BoundAction, DeclaredAction } from "./declared-action.js";
import { locateAgent } from "./propose.js";

/** With `rerun`, odd waits this long before each further try. */
const RERUN_WAITS_MS = [500, 1000];

const toFailure = (error: unknown): ActionEnding => ({ status: "failed", error: errorMessage(error) });

/** The way of one proposal from the journal to its receipt. */
class Delivery {
  /** The `ask` rules that cover the action. */
  rules: string[];
  /** The action ends this way when its turn comes, without being sent. */
  early?: ActionEnding;
  #declared!: DeclaredAction;
  readonly #subject: { position: string; name: string };

  constructor(
    readonly record: ActionRecord,
    private readonly resources: RunResources,
    private readonly site: ActionSite,
  ) {
    const { rules, position, name } = record.proposal;
    this.rules = rules;
    this.#subject = { position, name };
  }

  /** Records what would be sent. The agent file counts as it is now, so that a mistake in it can be fixed before a resume. */
  async prepare(): Promise<void> {
    const isHeld = this.resources.runtime.sending === "held" || undefined;
    const preview = await this.#buildPreview(isHeld).catch((error: unknown) => {
      this.early = toFailure(error);
    });
    if (!preview || (!isHeld && isDeepStrictEqual(preview.request, this.record.preview?.request))) return;
    await this.site.thread.record({ type: "action.prepared", ...this.#subject, ...preview, isHeld });
  }

  /** Asks about an `ask` rule. Returns false if the request has no answer yet. */
  async obtainApproval(): Promise<boolean> {
    const decision = await this.#ask("ask");
    if (decision === "waiting") return false;
    this.rules = [];
    if (!decision.approved) await this.end({ status: "denied", error: decision.reason });
    return true;
  }

  /** Sends the action until it has ended. Returns false if a try has an unknown outcome, and nobody has said what to do. */
  async send(): Promise<boolean> {
    const { record, site } = this;
    const { rerun } = this.#declared.config;
    // A denial needs no token, so a missing one is reported only when there is something to send.
    const failure = await this.#declared.requireVariables(record.proposal).catch(toFailure);
    const bound = failure ?? (await this.#declared.bind(record.proposal, this.resources, site).catch(toFailure));
    const isUnknown = (): boolean => record.ending?.status === "unknown";
    const found = isUnknown() && "action" in bound && (await bound.action.find?.(bound.context).catch(() => undefined));
    if (found && isSettled({ ending: found })) await this.end(found);

    for (let tries = 0; !isSettled(record) && !site.signal.aborted; tries++) {
      const decision = isUnknown() && !rerun ? await this.#ask("again") : undefined;
      if (decision === "waiting") return false;
      if (decision?.approved === false) await this.end({ status: "denied" });
      else if ("action" in bound) await this.#tryOnce(bound);
      else await this.end(bound);
      const waitMs = rerun ? RERUN_WAITS_MS[tries] : 0;
      if (!isUnknown() || !("action" in bound) || waitMs === undefined) break;
      await pause(waitMs, site.signal);
    }
    return true;
  }

  /** Ends the action without a try. An earlier try that may have arrived stays `unknown`, unless it has been found. */
  async end(ending: ActionEnding): Promise<void> {
    const earlier = this.record.ending;
    const isStillUnknown = earlier?.status === "unknown" && (ending.status === "failed" || ending.status === "denied");
    const isGivenUp = ending.status === "denied" || undefined;
    const unknown = { status: "unknown" as const, error: isGivenUp ? earlier?.error : ending.error, isGivenUp };
    await this.site.thread.record({ type: "action.ended", ...this.#subject, ...(isStillUnknown ? unknown : ending) });
  }

  async #tryOnce({ action, context }: BoundAction): Promise<void> {
    const { thread } = this.site;
    const { tries, proposal } = this.record;
    await thread.record({ type: "action.started", ...this.#subject });
    const deliver = async (): Promise<ActionEnding> => (tries > 0 && (await action.find?.(context))) || action.send(context);
    const { output, ...receipt } = await deliver().catch(toFailure);
    await thread.record({ type: "action.ended", ...this.#subject, ...receipt, ...(proposal.isStep && { output }) });
  }

  async #buildPreview(isHeld = false): Promise<Preview | undefined> {
    const { proposal, preview: earlier } = this.record;
    const { name, file, inputs } = proposal;
    const { top, redactor } = this.resources.prepared;
    const owners = listAgentTree(top).filter(({ config }) => Object.hasOwn(config.actions, name));
    const agent =
      owners.find((each) => locateAgent(each, top) === file) ?? owners.find(({ config }) => config.name === proposal.agent);
    if (!agent) throw new Error(`The agent "${proposal.agent}" no longer has this action. Put it back into its file.`);
    this.#declared = new DeclaredAction(name, agent, { ...this.resources.inputs.get(agent), ...inputs }, this.resources);

    // A file or a policy may have gained a rule since the proposal.
    const own = [top, agent].map(readRuleSet);
    const permission = checkToolPermission(name, [listPolicyRules(this.resources), ...own]);
    if (permission.kind === "ask") this.rules = unique([...this.rules, ...permission.rules]);
    if (permission.kind === "deny") {
      this.early = { status: "denied", error: `Denied by the rule "${permission.rule}" in permissions.deny.` };
      return undefined;
    }

    const secrets = listActionSecrets(this.#declared.config);
    const { action, context } = await this.#declared.bind({ ...proposal, hidden: secrets }, this.resources, this.site);
    const { changes, receipt } = earlier ? { changes: earlier.changes } : ((await action.prepare?.(context)) ?? {});
    this.early = receipt;
    if (receipt) return undefined;
    // A process that lacks a variable cannot send, so it must not replace the request that a person may have approved.
    const lacksVariable = this.#declared.unset.some((variable) => !secrets.includes(variable));
    if (earlier && lacksVariable && !isHeld) return { request: earlier.request, changes };
    return { request: redactor.value(JSON.parse(JSON.stringify(action.show({ ...context, changes })))), changes };
  }

  #ask(kind: "ask" | "again"): Promise<Decision | "waiting"> {
    const { proposal, preview, ending } = this.record;
    const { request: shown, changes } = preview as Preview;
    const request = {
      ...{ agent: proposal.agent, action: proposal.name, args: proposal.args, request: shown },
      ...(changes && { changes }),
      ...(kind === "again" && { unknown: ending?.error ?? "" }),
    };
    const hashTarget = async (): Promise<string> => hashJson([shown, changes]);
    const draft = { request, rules: kind === "ask" ? this.rules : [], expiresMs: proposal.expiresMs ?? Infinity, hashTarget };
    return this.resources.approvals.obtainDecision(draft, { ...this.site, position: locateRequest(proposal.position, kind) });
  }
}

/** Makes the requests of all these actions together. Returns whether each has an answer. */
async function obtainApprovals(deliveries: Delivery[]): Promise<boolean> {
  let areAnswered = true;
  for (const delivery of deliveries) {
    if (delivery.early?.status === "failed") break;
    if (!delivery.early && delivery.rules.length && !(await delivery.obtainApproval())) areAnswered = false;
  }
  return areAnswered;
}

/**
 * A run on a copy fails if its patch lacks some of the work, so that is found out before its actions are sent. A batch row's copy
 * is removed when the row ends, so whoever continues the row needs the patch in the journal.
 */
async function savePatch({ copy, runtime }: RunResources, { thread }: ActionSite): Promise<void> {
  const changes = await copy?.collectPatch?.([...thread.log.state.writtenFiles]);
  if (changes?.omissions.length) throw new UserError(changes.omissions.join("\n"), "No further action was sent.");
  if (changes && runtime.neverWaits) await thread.record({ type: "patch.saved", patch: changes.patch, isRedacted: false });
}

/** Takes the first of these actions as far as it can go. Returns an outcome if the rest must not be sent. */
async function deliverFirst(deliveries: Delivery[], isHeld: boolean): Promise<Outcome | undefined> {
  const delivery = deliveries[0] as Delivery;
  const { record, early } = delivery;
  if (early) await delivery.end(early);
  else if (!isHeld) {
    if (delivery.rules.length && !(await obtainApprovals(deliveries))) return WAITING;
    if (!isSettled(record) && !(await delivery.send())) return WAITING;
  }
  if (isSettled(record) || !record.ending) return undefined;
  const { status, error = "" } = record.ending;
  const what = status === "unknown" ? "has an unknown outcome" : "failed";
  return failed("action", `The action "${record.proposal.name}" ${what}. ${error}`.trim());
}

/** Sends these actions in order, and stops at the first one that fails or needs a person. */
export async function sendActions(records: ActionRecord[], resources: RunResources, site: ActionSite): Promise<Outcome> {
  const { sending } = resources.runtime;
  const { signal } = site;
  if (sending === "never") return DONE;
  const deliveries = records.map((record) => new Delivery(record, resources, site));
  await savePatch(resources, site);
  for (const delivery of deliveries) await delivery.prepare();
  let stop: Outcome | undefined;
  for (; deliveries.length && !stop && !signal.aborted; deliveries.shift())
    stop = await deliverFirst(deliveries, sending === "held");
  return signal.aborted && !records.every(isSettled) ? getAbortOutcome(signal) : (stop ?? DONE);
}
