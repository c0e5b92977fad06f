import type { Action, ActionContext, ActionSetup, LookUp } from "../../actions/action.js";
import { defineRequest, fillJson } from "../../actions/request.js";
import { loadBuiltinActions, readOptions } from "../../config/action-options.js";
import { listActionSecrets } from "../../config/actions.js";
import type { ActionConfig, AgentDefinition } from "../../config/agent-config.js";
import type { Proposal } from "../../core/action-state.js";
import type { CallSite } from "../../core/thread.js";
import { findExpressions, type Reference } from "../../expressions/template.js";
import { UserError } from "../../util/errors.js";
import { type JsonObject, listStrings } from "../../util/json.js";
import type { RunResources } from "../resources.js";
import { getRunUrl } from "../run-url.js";

export type ActionSite = Pick<CallSite, "thread" | "signal">;

/** The part of a run that a server has before any run has started. */
export type ActionRun = Pick<RunResources, "prepared" | "runtime" | "runId" | "inputs">;

export type BoundAction = { action: Action; context: ActionContext };

/** The `hidden` variables stay expressions, as the unset ones do. */
type Values = Partial<Proposal> & { hidden?: string[] };

const loadPublishing = () => import("../changes/publish.js");

/** One entry of an agent's `actions`, with the variables and inputs of a run. */
export class DeclaredAction {
  readonly config: ActionConfig;

  constructor(
    readonly name: string,
    readonly agent: AgentDefinition,
    private readonly inputs: JsonObject,
    private readonly resources: ActionRun,
  ) {
    this.config = agent.config.actions[name] as ActionConfig;
  }

  /** The variables that its expressions read, and that have neither a value nor a default. */
  get unset(): string[] {
    const references = listStrings([this.config.request, this.config.with]).flatMap(findExpressions);
    return references.flatMap((each) => (each.scope === "env" && this.#readVariable(each) === undefined ? each.name : []));
  }

  /** Fills in the action, with the `values` of a proposal if there is one. Throws if `with` does not fit. */
  async open(values: Values = {}): Promise<{ action: Action; setup: ActionSetup }> {
    const { name, config } = this;
    const { variables, redactor } = this.resources.prepared;
    const lookUp = this.#createLookUp(values);
    const known = { name, agent: this.agent.config.name, variables, lookUp, args: values.args, options: {} };
    const redact = (text: string): string => redactor.text(text);
    const request = config.request && defineRequest({ ...config, ...config.request }, listActionSecrets(config), redact);
    if (request) return { action: request, setup: known };

    const action = (await loadBuiltinActions()).get(config.use ?? "") as Action;
    const written = config.with ?? {};
    const isPending = (key: string): boolean =>
      findExpressions(JSON.stringify(written[key])).some((reference) => lookUp(reference) === reference.text);
    const filled = fillJson(written, lookUp) as JsonObject;
    const { options, problem } = await readOptions(action, filled, Object.keys(written).filter(isPending));
    const fix = "Fix the input or variable that it reads.";
    if (problem) throw new UserError(`actions.${name}.with does not fit ${config.use}: ${problem}.`, fix);
    return { action, setup: { ...known, options } };
  }

  /** Opens the action for one proposal. */
  async bind(proposal: Proposal & Values, resources: RunResources, { thread, signal }: ActionSite): Promise<BoundAction> {
    const { args, key, position } = proposal;
    const { actions, startedAt = 0 } = thread.log.state;
    const { action, setup } = await this.open(proposal);
    const markdown = action.markdown.length ? await import("../../actions/markdown.js") : undefined;
    const allowed = { mentions: this.config.mentions, links: [...this.config.links, ...(action.listLinks?.(setup) ?? [])] };
    const current = actions.list().filter(({ isWithdrawn }) => !isWithdrawn);
    const context: ActionContext = {
      ...{ ...setup, args, key, signal, startedAt },
      siblingKeys: current.flatMap(({ proposal }) => (proposal.isStep || proposal.key === key ? [] : proposal.key)),
      runId: resources.runId,
      changes: actions.get(position)?.preview?.changes,
      makeSafe: (text) => markdown?.makeMarkdownSafe(text, allowed) ?? text,
      collectChanges: async () => (await loadPublishing()).collectChangesToPublish(resources, thread),
      withGit: async (work) => (await loadPublishing()).withEmptyRepository(resources, (git) => work(git.ask.bind(git))),
    };
    return { action, context };
  }

  /** Throws a `UserError` if a variable that sending needs is missing, or may not be trusted. */
  async requireVariables(proposal?: Proposal): Promise<void> {
    const [missing] = this.unset;
    const fix = `Export it, or put ${missing}=… in .env. To see what would be sent without it, add --no-send.`;
    if (missing) throw new UserError(`${missing} is not set, and the action "${this.name}" needs it.`, fix);
    const { action, setup } = await this.open();
    action.requireVariables(setup);
    await this.requireEndpoints(proposal);
  }

  /** Throws if a policy forbids an address, or if the arguments of a proposal may not go into one. */
  async requireEndpoints(proposal?: Proposal): Promise<void> {
    const { action, setup } = await this.open(proposal);
    for (const address of action.listEndpoints(setup))
      if (URL.canParse(address)) this.resources.prepared.policy?.requireEndpoint(new URL(address));
  }

  #readVariable({ name, fallback }: Reference): string | undefined {
    return this.resources.prepared.variables.get(name)?.trim() ?? fallback;
  }

  /** An expression whose value is hidden, or not known yet, stays as it is written. */
  #createLookUp({ args, key, hidden = [] }: Values): LookUp {
    return (reference) => {
      const { scope, name, text } = reference;
      if (scope === "env") return hidden.includes(name) ? text : (this.#readVariable(reference) ?? text);
      if (scope === "args") return args ? new Map(Object.entries(args)).get(name) : text;
      if (scope === "inputs") return this.inputs[name] ?? text;
      const { runId, runtime } = this.resources;
      if (scope === "run") return name === "id" ? runId : (getRunUrl(runId, runtime.env) ?? undefined);
      return key ?? text;
    };
  }
}
