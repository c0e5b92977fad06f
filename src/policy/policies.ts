import { type AgentDefinition, type InputValue, listAgentTree, withConfig } from "../config/agent-config.js";
import type { AgentPolicy, ReachedPaths, RunValues } from "../config/agent-policy.js";
import { InvalidFileError, type Place, Problems } from "../config/diagnostic.js";
import type { LoadContext } from "../config/files.js";
import { Variables } from "../config/variables.js";
import type { RunSettings } from "../core/events.js";
import { compareLimit } from "../diff/comparers.js";
import { allowsEntry } from "../net/hosts.js";
import type { Duration } from "../util/duration.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import { checkRoutes } from "./check-routes.js";
import { checkPath, checkReachedPaths, SANDBOX_CHECKS } from "./check-sandbox.js";
import { checkServers } from "./check-servers.js";
import { checkVariables } from "./check-variables.js";
import { checkNotificationsAndActions, matchesEndpoint, showEndpoint } from "./endpoints.js";
import { Inspection, type KnownValues } from "./inspection.js";
import { checkGuardedPaths, listPatterns } from "./path-guards.js";
import { readPolicy, type TeamPolicy } from "./read.js";

type Limits = AgentDefinition["config"]["limits"];

/** Lists the policy's limits that are lower than the agent's, or that the agent lacks. */
function findLowerLimits(limits: Limits, policy: TeamPolicy): [key: keyof Limits, bound: Duration][] {
  const bounds = Object.entries(policy.limits ?? {}) as [keyof Limits, Duration][];
  return bounds.filter(([key, bound]) => compareLimit(bound, limits[key])[0]?.effect === "widens");
}

/** Only a written limit is an error. A default or a missing one is lowered. */
function checkLimits(inspection: Inspection): void {
  for (const [key, bound] of findLowerLimits(inspection.agent.config.limits, inspection.policy)) {
    const written = inspection.agent.tree.get("limits", key);
    if (written) inspection.refuse(written.place, `limits.${key}: ${written.value}`, `write at most ${bound}, or take it out`);
  }
}

const REACH_CHECKS = [checkRoutes, checkServers, checkNotificationsAndActions, checkVariables];
const CHECKS = [...REACH_CHECKS, ...SANDBOX_CHECKS, checkGuardedPaths, checkLimits];

/** An agent must be within each policy. The same checks run when a file is read, and again as more values become known. */
export class Policies implements AgentPolicy {
  readonly #policies: TeamPolicy[];

  constructor(
    private readonly files: string[],
    private readonly where: LoadContext,
    private readonly env: Environment,
  ) {
    this.#policies = files.map((file) => readPolicy(file, where));
  }

  hasFile(file: string): boolean {
    return this.files.some((own) => this.where.files.identify(own) === this.where.files.identify(file));
  }

  checkFile(agent: AgentDefinition, problems: Problems): void {
    this.#inspect(agent, {}, problems);
  }

  async checkAsRunHere(top: AgentDefinition, problems: Problems): Promise<void> {
    this.#inspectTree(top, { variables: await Variables.load(this.env, this.where.cwd) }, problems);
  }

  checkGivenPath(use: "workspace" | "files", file: string, place: Place, agent: AgentDefinition, problems: Problems): void {
    this.#inspect(agent, {}, problems, [(inspection) => checkPath(inspection, use === "files" ? "read" : use, place, file)]);
  }

  requireRun(top: AgentDefinition, run: RunValues): void {
    this.#throwFindings(this.#inspectTree(top, run, new Problems()));
  }

  requirePaths(top: AgentDefinition, settings: RunSettings, reached: ReachedPaths): void {
    this.#throwFindings(this.#inspect(top, { settings }, new Problems(), [(each) => checkReachedPaths(each, reached)]));
  }

  requireServers(agent: AgentDefinition, variables: Variables, inputs: Record<string, InputValue>): void {
    this.#throwFindings(this.#inspect(agent, { variables, inputs }, new Problems(), [checkServers]));
  }

  findHostRefusal(host: string): string | undefined {
    const policy = this.#policies.find(({ sandbox }) => !allowsEntry(sandbox.network ?? true, host));
    return policy && `The policy ${policy.name} does not allow reaching ${host}.`;
  }

  requireEndpoint(url: URL): void {
    const policy = this.#policies.find(({ endpoints }) => endpoints && !endpoints.some((each) => matchesEndpoint(each, url)));
    if (!policy) return;
    const fix = "Ask the policy's owner to add it to `endpoints`.";
    throw new UserError(`The policy ${policy.name} does not allow the endpoint ${showEndpoint(url)}.`, fix);
  }

  listAdded(key: "hide" | "protect" | "deny" | "ask", agent: AgentDefinition): string[] {
    if (key === "deny" || key === "ask") return unique(this.#policies.flatMap((policy) => policy[key] ?? []));
    return unique(this.#policies.flatMap((policy) => listPatterns(key, policy, agent, this.where)));
  }

  apply(agent: AgentDefinition, applied = new Map<AgentDefinition, AgentDefinition>()): AgentDefinition {
    const known = applied.get(agent);
    if (known) return known;
    const { config } = agent;
    const limits = { ...config.limits };
    for (const policy of this.#policies) Object.assign(limits, Object.fromEntries(findLowerLimits(limits, policy)));
    const deny = unique([...config.permissions.deny, ...this.listAdded("deny", agent)]);
    // The last pattern that matches decides, so none of the agent's `!` patterns can lift these.
    const sandbox = { ...config.sandbox, hide: [...config.sandbox.hide, ...this.listAdded("hide", agent)] };
    const subAgents = agent.subAgents.map((subAgent) => this.apply(subAgent, applied));
    const permissions = { ...config.permissions, deny };
    const bounded = { ...withConfig(agent, { limits, sandbox, permissions }), policyFiles: this.files, subAgents };
    applied.set(agent, bounded);
    return bounded;
  }

  describe({ config }: AgentDefinition): string[] {
    return this.#policies.flatMap((policy) => {
      const { name, deny, ask, hide, protect } = policy;
      const limits = findLowerLimits(config.limits, policy).map(([key, bound]) => `${key} ${bound}`);
      const added = Object.entries({ deny, ask, hide, protect, limits });
      return [name, ...added.flatMap(([key, list]) => (list?.length ? `  adds ${key}: ${list.join(", ")}` : []))];
    });
  }

  #inspect(agent: AgentDefinition, known: KnownValues, problems: Problems, checks = CHECKS): Problems {
    for (const policy of this.#policies)
      for (const check of checks) check(new Inspection(agent, policy, known, this.where, problems));
    return problems;
  }

  #inspectTree(top: AgentDefinition, known: KnownValues, problems: Problems): Problems {
    for (const agent of listAgentTree(top)) this.#inspect(agent, { ...known, isTop: agent === top }, problems);
    return problems;
  }

  #throwFindings(problems: Problems): void {
    const findings = problems.findings(this.where.cwd);
    if (findings.length) throw new InvalidFileError(findings);
  }
}
