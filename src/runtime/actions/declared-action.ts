import type { Action, ActionContext, ActionSetup } from "../../actions/action.js";
import { fillJson, fillRequest, type LookUp, type RequestTemplate, sendRequest } from "../../actions/request.js";
import { loadBuiltinActions, readOptions } from "../../config/action-options.js";
import { type ActionConfig, listActionSecrets } from "../../config/actions.js";
import type { AgentDefinition } from "../../config/agent-config.js";
import type { Proposal } from "../../core/action-state.js";
import { findExpressions, listVariables, type Reference } from "../../expressions/template.js";
import type { CallSite } from "../../loop/agent.js";
import { checkAddress } from "../../net/send-json.js";
import { UserError } from "../../util/errors.js";
import { type JsonObject, listStrings } from "../../util/json.js";
import type { RunResources } from "../resources.js";
import { getRunUrl } from "../run-url.js";

export type ActionSite = Pick<CallSite, "thread" | "signal">;

/** The part of a run that a server has before any run has started. */
export type ActionRun = Pick<RunResources, "prepared" | "runtime" | "runId" | "inputs">;

export type BoundAction = { action: Action; context: ActionContext };
type Values = Partial<Pick<ActionContext, "args" | "key">>;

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

  /** Fills in the action. The `hidden` variables stay expressions, as the unset ones do. Throws if `with` does not fit. */
  async open(hidden: string[] = []): Promise<{ action: Action; setup: ActionSetup }> {
    const { name, config } = this;
    const known = { name, agent: this.agent.config.name, variables: this.resources.prepared.variables };
    if (config.request) return { action: this.#buildRequestAction(config.request, hidden), setup: { ...known, options: {} } };

    const action = (await loadBuiltinActions()).get(config.use ?? "") as Action;
    const written = config.with ?? {};
    const lookUp = this.#createLookUp({}, hidden);
    const isPending = (key: string): boolean =>
      findExpressions(JSON.stringify(written[key])).some((reference) => lookUp(reference) === reference.text);
    const filled = fillJson(written, lookUp) as JsonObject;
    const { options, problem } = await readOptions(action, filled, Object.keys(written).filter(isPending));
    const fix = "Fix the input or variable that it reads.";
    if (problem) throw new UserError(`actions.${name}.with does not fit ${config.use}: ${problem}.`, fix);
    return { action, setup: { ...known, options } };
  }

  /** Opens the action for one proposal. */
  async bind(
    { args, key, position }: Proposal,
    resources: RunResources,
    site: ActionSite,
    hidden?: string[],
  ): Promise<BoundAction> {
    const { thread, signal } = site;
    const { actions, startedAt = 0 } = thread.log.state;
    const { action, setup } = await this.open(hidden);
    const markdown = action.markdown.length ? await import("../../actions/markdown.js") : undefined;
    const allowed = { mentions: this.config.mentions, links: [...this.config.links, ...(action.listLinks?.(setup) ?? [])] };
    const current = actions.list().filter(({ isWithdrawn }) => !isWithdrawn);
    const context: ActionContext = {
      ...{ ...setup, args, key, signal, startedAt },
      siblingKeys: current.flatMap(({ proposal }) => (proposal.isStep || proposal.key === key ? [] : proposal.key)),
      runId: resources.runId,
      changes: actions.get(position)?.preview?.changes,
      makeSafe: (text) => markdown?.makeMarkdownSafe(text, allowed) ?? text,
      collectChanges: async () => (await import("../changes/publish.js")).collectChangesToPublish(resources, thread),
      withGit: async (work) => (await import("../changes/publish.js")).withEmptyRepository(resources, work),
    };
    return { action, context };
  }

  /** Throws a `UserError` if a variable that sending needs is missing, or may not be trusted. */
  async requireVariables(): Promise<void> {
    const [missing] = this.unset;
    const fix = `Export it, or put ${missing}=… in .env. To see what would be sent without it, add --no-send.`;
    if (missing) throw new UserError(`${missing} is not set, and the action "${this.name}" needs it.`, fix);
    const { action, setup } = await this.open();
    action.requireVariables(setup);
    this.requireEndpoints(action, setup);
  }

  requireEndpoints(action: Action, setup: ActionSetup): void {
    for (const address of action.listEndpoints(setup))
      if (URL.canParse(address)) this.resources.prepared.policy?.requireEndpoint(new URL(address));
  }

  #readVariable({ name, fallback }: Reference): string | undefined {
    return this.resources.prepared.variables.get(name)?.trim() ?? fallback;
  }

  /** An expression whose value is hidden, or not known yet, stays as it is written. */
  #createLookUp({ args, key }: Values, hidden: string[]): LookUp {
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

  #buildRequestAction(request: RequestTemplate, hidden: string[]): Action {
    const { description = "", parameters = {}, markdown } = this.config;
    const { redactor, variables } = this.resources.prepared;
    const redact = (text: string): string => redactor.text(text);
    const show = (values: Values): ReturnType<Action["show"]> => fillRequest(request, this.#createLookUp(values, hidden));
    return {
      description,
      markdown,
      getParameters: () => parameters,
      show,
      listEndpoints: (setup) => (setup.args ? [show(setup).url] : []),
      requireVariables: () => {
        variables.refuseRedirect(listVariables(request.url), listActionSecrets(this.config));
        const { url } = show({});
        // A step may still give an input that the address needs.
        const wrong = !/^[^/]*(\/\/[^/]*)?(\$\{\{|%24%7B%7B)/.test(url) && checkAddress(url);
        if (wrong) throw new UserError(`The address of the action "${this.name}" ${wrong}.`, `Fix what ${request.url} gives.`);
      },
      send: ({ signal, ...values }) =>
        sendRequest(request, this.#createLookUp(values, hidden), { env: variables.env, signal, redact }),
    };
  }
}
