import fs from "node:fs";
import path from "node:path";
import { type AgentDefinition, familyOf } from "../config/agent-config.js";
import { chargeOf, type Launch, type RunEvent } from "../core/events.js";
import { failed, Halt, type Outcome, outcomeOfAbort } from "../core/result.js";
import type { Host } from "../runtime/context.js";
import { requirePrice } from "../runtime/models.js";
import { type Models, makePlan, type Plan } from "../runtime/prepare.js";
import { realRoot } from "../runtime/sandboxes.js";
import { type Ledger, resultOf, Session } from "../runtime/session.js";
import { complete } from "../runtime/start.js";
import { removeFolder } from "../sandbox/scratch.js";
import { onAbort } from "../util/async.js";
import { formatDuration } from "../util/duration.js";
import { messageOf, reasonOf, UserError } from "../util/errors.js";
import { canWrite, Original, rootIn } from "./copier.js";
import { MAKE_ROOM, reportsFullDisk } from "./full-disk.js";
import type { RowResult } from "./results.js";
import type { Assignment } from "./rows.js";
import { Throttle } from "./throttle.js";

/** What the rows of a batch spend from. */
export interface Purse {
  spend(cost: number): void;
  readonly isEmpty: boolean;
}

export interface Attempt extends Assignment {
  ledger: Ledger;
  purse: Purse;
  /** Where its copy of the root is, or is to be made. Needed if the agent can write. */
  copy?: string;
}

export interface RunnerSetting {
  agent: AgentDefinition;
  launch: Launch;
  host: Host;
  /** Files in the root that are not to be copied. */
  ownFiles?: string[];
  warn(message: string): void;
  /** A provider has asked for a pause. */
  onWait?(ms: number): void;
}

export const OVER_BUDGET: Outcome = {
  status: "limit",
  error: { kind: "cost", message: "The batch has spent its --max-cost.\nRun the same command again to spend as much once more." },
};

/** Whether every later row would end the same way. */
export const stopsTheBatch = ({ error }: Outcome): boolean =>
  error?.kind === "auth" || error?.kind === "quota" || (error?.kind === "config" && reportsFullDisk(error.message));

export async function removeCopy(folder: string): Promise<void> {
  await fs.promises.rm(folder, { recursive: true, force: true }).catch(() => removeFolder(folder));
}

/** Runs rows, on this machine for a batch or for a worker. They share one plan, and so its connections. */
export class Runner {
  /** Set if the agent can write. */
  readonly original?: Original;
  readonly copiesFolder: string;
  /** Until a row has started, one that cannot is taken for a sign that none can. */
  #isProven: boolean;

  private constructor(
    private readonly plan: Plan,
    private readonly setting: RunnerSetting,
  ) {
    const { agent, launch, host, ownFiles = [] } = setting;
    realRoot(launch.root ?? agent.config.sandbox.root);
    this.original = canWrite(agent, launch) ? new Original(plan, launch, host, ownFiles) : undefined;
    this.copiesFolder = path.join(fs.realpathSync.native(host.store.folder), "copies");
    // A server that is given an input may fail for one row alone.
    this.#isProven = familyOf(agent).some(({ config }) => /\$\{\{\s*inputs\./.test(JSON.stringify(config.mcp)));
  }

  /** Rejects if a key, a variable or the root is missing. */
  static async open(setting: RunnerSetting): Promise<Runner> {
    const plan = await makePlan(setting.agent, setting.launch, setting.host);
    const throttle = new Throttle((label, ms) => {
      setting.warn(`${label} is limiting the rate, so the whole batch waits when it is told to.`);
      if (ms >= 10_000) setting.warn(`Waiting ${formatDuration(ms)} for ${label}.`);
      setting.onWait?.(ms);
    });
    for (const [agent, models] of plan.models) plan.models.set(agent, models.map((model) => throttle.wrap(model)) as Models);
    return new Runner(plan, setting);
  }

  requirePrices(): void {
    for (const model of [...this.plan.models.values()].flat()) requirePrice(model);
  }

  /** Closes the journal, and leaves the copy. Rejects only if it seems that no row can start. */
  async run(attempt: Attempt, signal: AbortSignal): Promise<RowResult> {
    const { ledger, purse } = attempt;
    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort(signal.reason));
    const onEvent = (event: RunEvent): void => {
      const cost = chargeOf(event)?.cost;
      if (cost) purse.spend(cost);
      if (event.type === "work.started" && event.work !== "check" && purse.isEmpty) controller.abort(new Halt(OVER_BUDGET));
      this.#tell(event, attempt);
    };
    try {
      const session = await this.#open(attempt, onEvent, controller.signal);
      this.#isProven = true;
      return await this.#withPatch(await complete(session, undefined, controller.signal), attempt);
    } catch (error) {
      await ledger.journal.close();
      if (signal.aborted) return resultOf(ledger.id, outcomeOfAbort(signal));
      if (!this.#isProven || !(error instanceof UserError)) throw error;
      return resultOf(ledger.id, failed("config", this.plan.redactor.text(messageOf(error))));
    } finally {
      stopListening();
    }
  }

  async #open({ task, inputs, ledger, copy }: Attempt, onEvent: Host["onEvent"], signal: AbortSignal): Promise<Session> {
    const { original } = this;
    const launch = { ...this.setting.launch, task, inputs };
    const host = { ...this.setting.host, onEvent };
    if (!original || !copy) return Session.open(this.plan, launch, host, ledger, signal);
    if (!original.isCopiedTo(copy)) await original.copyTo(copy, signal);
    return Session.open(original.planFor(copy), { ...launch, root: rootIn(copy) }, host, ledger, signal);
  }

  async #withPatch(result: RowResult, { copy }: Attempt): Promise<RowResult> {
    if (!this.original || !copy || result.status === "interrupted") return result;
    try {
      const { patch, withheld, hasIgnored } = await this.original.changesIn(copy);
      for (const name of withheld) this.setting.warn(`${name} is binary and holds a secret, so it is left out of the patch.`);
      if (!patch && hasIgnored) this.setting.warn("A row made only files that a .gitignore names, so its patch is empty.");
      return { ...result, patch };
    } catch (error) {
      const cause = this.plan.redactor.text(`Cannot make a patch of the row's changes: ${reasonOf(error)}.`);
      const message = reportsFullDisk(cause) ? `${cause}\n${MAKE_ROOM}` : cause;
      return result.error ? result : { ...result, ...failed("config", message), output: null };
    }
  }

  /** In words that are the same for every row, so that they are said once. */
  #tell(event: RunEvent, { copy }: Attempt): void {
    const { warn } = this.setting;
    if (event.type === "warning") warn(copy ? event.message.replaceAll(rootIn(copy), ".") : event.message);
    if (event.type === "model.switched") warn(`${event.from} has failed (${event.error.kind}), and rows go on with ${event.to}.`);
    if (event.type === "model.retrying" && event.error.kind !== "rate")
      warn(`Calls to ${event.model} are being retried: ${event.error.message}`);
  }
}
