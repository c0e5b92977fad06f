import type { AgentDefinition, CommonConfig } from "../config/agent-config.js";
import { type Approval, type Decision, hasExpired, isAskedByRule, isQuestion, type NewRequest } from "../core/approval.js";
import type { RunSettings } from "../core/events.js";
import { failed, findExpiry, type Outcome } from "../core/result.js";
import type { CallSite, Thread } from "../core/thread.js";
import { isPolicyRule } from "../permissions/permissions.js";
import { once, unlessAborted } from "../util/async.js";
import { measureDuration } from "../util/duration.js";
import type { CallerContext } from "./context.js";

export interface RequestDraft {
  request: NewRequest;
  /** How long the request can be answered. The default is the `permissions.expires` of the top agent. */
  expiresMs?: number;
  /** The `ask` rules that cover a call. */
  rules?: string[];
  /** Returns the diff that the call would make. A call that would fail rejects, and is shown by its arguments. */
  preview?: () => Promise<string | undefined>;
  /** Returns what the run has changed before an approval step. */
  diffChanges?: () => Promise<string | undefined>;
  /** Hashes the files that the request is about, as they are now. */
  hashTarget?: () => Promise<string | undefined>;
}

const NOBODY_TO_ASK: Decision = { approved: false, by: "odd", unattended: true };

export const measureExpiry = ({ expires }: CommonConfig["permissions"]): number =>
  expires === undefined ? Infinity : measureDuration(expires);

/** Leaves out what an earlier release wrote differently: the start of a hunk's empty side, and the mark of a missing line end. */
const normalizeDiff = (diff?: string): string | undefined =>
  diff?.replace(/^@@ .*/gm, (header) => header.replace(/\d+,0\b/g, "0,0")).replaceAll("\n\\ No newline at end of file", "");

const loadPrefixes = () => import("../permissions/prefixes.js");
const getCommand = (request: Approval["request"]): string | undefined =>
  request.tool === "shell" ? String(request.args.command) : undefined;

/** Gets the decisions of one run, and journals each request and its answer. */
export class Approvals {
  /** The `ask` rules that were answered with "always", and by whom. With `prefixes`, that holds only for such commands. */
  readonly #alwaysAllowed = new Map<string, { by: string; prefixes?: string[] }>();
  readonly #hashFiles = once(async () => (await import("./files-hash.js")).hashAgentFiles(this.top));
  /** A person is asked one thing at a time, however many agents are running. */
  #queue: Promise<unknown> = Promise.resolve();
  #lastNumber = 0;

  constructor(
    private readonly top: AgentDefinition,
    private readonly settings: RunSettings,
    private readonly caller: CallerContext,
  ) {}

  readonly isAlwaysAllowed = (rule: string): boolean =>
    !isPolicyRule(rule) &&
    (this.caller.yes === true || (this.#alwaysAllowed.has(rule) && !this.#alwaysAllowed.get(rule)?.prefixes));

  /** A request that the journal holds is not made again, and one that has an answer is not asked again, unless it is outdated. */
  async obtainDecision(draft: RequestDraft, site: CallSite): Promise<Decision | "waiting"> {
    const { thread, signal } = site;
    const rules = draft.rules ?? [];
    // The files may change while a person is looking at the request, so their answer is checked like a stored one.
    for (;;) {
      const approval = await this.#findOrRequest(draft, site);
      if (approval.decision) return approval.decision;
      // An expired request stays open, and `failIfUnapproved` then fails the run.
      if (hasExpired(approval)) return "waiting";

      const asking = this.#queue.then(() => (signal.aborted ? "waiting" : this.#ask(approval, rules, signal)));
      this.#queue = asking.catch(() => {});
      const decision = await asking;
      if (decision === "waiting" || signal.aborted || hasExpired(approval)) return "waiting";
      await thread.record({ type: "approval.decided", requestId: approval.request.id, ...decision });
      // `--yes` and "always" allow the call whatever its diff is.
      if (await this.#findStandingApproval(approval, rules)) return decision;
    }
  }

  /** Fails a run whose request has expired, and one that never waits if a call needed a person and may not be refused. */
  failIfUnapproved(outcome: Outcome, thread: Thread): Outcome {
    const { approvals } = thread.log.state;
    const { waitingFor, refused } = approvals;
    const expiry = outcome.status === "waiting" && findExpiry(approvals);
    if (expiry) return expiry;
    if (!this.caller.neverWaits) return outcome;
    const actions = waitingFor.filter((request) => "action" in request);
    const unknown = outcome.status === "waiting" && actions.find((request) => !isAskedByRule(request));
    if (unknown) {
      const fix = "Check the service, answer with `odd approve` or `odd deny` and --no-resume, and run the batch again.";
      return failed("action", `The action "${unknown.action}" has an unknown outcome. ${unknown.unknown}\n${fix}`);
    }
    if (this.#unattended === "refuse") return outcome;
    // An earlier release may have refused a call in the part of the run that it did.
    if (!(outcome.status === "waiting" ? waitingFor.length : outcome.status === "done" && refused)) return outcome;
    const tool = waitingFor[0]?.tool ?? actions[0]?.action;
    const call = tool ? `A call to ${tool}` : "A call";
    return failed(
      "config",
      `${call} needs a person's approval, and this run cannot wait for one.\n` +
        "Allow it with a rule in permissions.allow or with --yes (unless a policy asks), " +
        "or go on without it with `unattended: refuse` in permissions.",
    );
  }

  /** Returns the request as it was recorded, and so without secrets. A denial stands whatever has changed. */
  async #findOrRequest(draft: RequestDraft, { thread, position }: CallSite): Promise<Approval> {
    const { approvals } = thread.log.state;
    const known = approvals.open.get(position);
    if (known?.decision?.approved === false) return known;
    // An answer allows nothing, so it holds whatever file has changed, as long as the question is the same.
    if (known?.decision && isQuestion(known.request)) {
      const asked = thread.log.redactor.event({ id: known.request.id, ...draft.request });
      if (JSON.stringify(asked) === JSON.stringify(known.request)) return known;
    }
    const filesHash = await this.#hashFiles();
    const targetHash = await draft.hashTarget?.();
    const preview = async (): Promise<string | undefined> => draft.preview?.().catch(() => undefined);
    if (known?.isWithdrawn)
      await thread.warn(`The run's copy has lost work since ${known.request.id} was made, so it is asked again.`);
    else if (known) {
      const { id } = known.request;
      // An earlier release recorded only the diff.
      const isSameTarget = known.targetHash
        ? known.targetHash === targetHash
        : normalizeDiff(known.diff) === normalizeDiff(thread.log.redactor.value(await preview()));
      if (known.filesHash === filesHash && isSameTarget) return known;
      const target = "action" in known.request ? `What ${id} would send has` : `The files that ${id} is about have`;
      const cause = isSameTarget ? `The agent's files have changed since ${id}` : `${target} changed since it`;
      await thread.warn(`${cause} was made, so it is asked again.`);
    }

    const diff = await preview();
    const changes = await draft.diffChanges?.();
    // The state counts a request only once it is written, and another may be made meanwhile.
    this.#lastNumber = Math.max(this.#lastNumber, approvals.count) + 1;
    const request = { id: `request-${this.#lastNumber}`, ...draft.request, ...(changes && { changes }) };
    const expiry = new Date(Date.now() + (draft.expiresMs ?? measureExpiry(this.top.config.permissions)));
    // An infinite duration gives no valid date.
    const expiresAt = expiry.getTime() || undefined;
    await thread.record({ type: "approval.requested", request, position, diff, filesHash, targetHash, expiresAt });
    return approvals.open.get(position) as Approval;
  }

  /** Finds the answer that `--yes` or an earlier "always" has already given. */
  async #findStandingApproval({ request }: Approval, rules: string[]): Promise<Decision | undefined> {
    if (rules.some(isPolicyRule)) return undefined;
    if (this.caller.yes && isAskedByRule(request)) return { approved: true, by: "--yes" };
    const command = getCommand(request);
    const answers = rules.map((rule) => this.#alwaysAllowed.get(rule));
    for (const answer of answers) {
      if (!answer) return undefined;
      if (answer.prefixes && !(command && (await (await loadPrefixes()).hasPrefixes(command, answer.prefixes)))) return undefined;
    }
    return answers[0] && { approved: true, by: answers[0].by };
  }

  async #ask(approval: Approval, rules: string[], signal: AbortSignal): Promise<Decision | "waiting"> {
    const { approve } = this.caller;
    const { request, diff } = approval;
    const standing = await this.#findStandingApproval(approval, rules);
    if (standing) return standing;
    if (!approve) return this.#waitsUnattended(approval) ? "waiting" : NOBODY_TO_ASK;

    const open = rules.some(isPolicyRule) ? [] : rules.filter((rule) => !this.isAlwaysAllowed(rule));
    const command = open.length ? getCommand(request) : undefined;
    const found = command ? await (await loadPrefixes()).listPrefixes(command) : [];
    const prefixes = open.every((rule) => rule === `shell(${found.join()})`) ? [] : found;
    const asked = approve(structuredClone(request), { rules: open, prefixes, diff, signal });
    const answer = await unlessAborted(asked, signal).catch((error) => (signal.aborted ? undefined : Promise.reject(error)));
    if (!answer || answer === "waiting") return "waiting";
    const { always, ...decision } = answer;
    for (const rule of always ? open : []) {
      const allowed = [...(this.#alwaysAllowed.get(rule)?.prefixes ?? []), ...prefixes];
      this.#alwaysAllowed.set(rule, { by: decision.by, prefixes: always === "prefix" ? allowed : undefined });
    }
    return decision;
  }

  get #unattended(): "refuse" | "wait" {
    return this.settings.unattended ?? this.top.config.permissions.unattended ?? "wait";
  }

  #waitsUnattended({ request, hasWaited }: Approval): boolean {
    // Only a person can say what is to follow an action with an unknown outcome.
    if (!isAskedByRule(request)) return !this.caller.neverWaits || "action" in request;
    // A request that a run has stopped for stays open, unless the command line says otherwise.
    return this.#unattended === "wait" || (hasWaited === true && !this.settings.unattended);
  }
}
