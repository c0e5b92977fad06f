// `odd doctor --live` connects an agent's models and servers as a run would, and tries each. It records no run.
import { getModelFacts } from "../catalog/facts.js";
import type { AgentConfig, AgentDefinition, InputConfig, ModelAgent, Route } from "../config/agent-config.js";
import { isWorkflow, listRoutes, listToolPatterns, runsCommands } from "../config/agent-config.js";
import { addCost } from "../core/cost.js";
import type { RunSettings } from "../core/events.js";
import { failedReply, totalTokens } from "../core/messages.js";
import type { Model } from "../core/model.js";
import type { ToolSpec } from "../core/tool.js";
import { newRunId } from "../journal/store.js";
import { grantRights, type Rights } from "../runtime/agent/rights.js";
import { AgentRunner } from "../runtime/agent-runner.js";
import type { RuntimeContext } from "../runtime/context.js";
import { prepareAgent } from "../runtime/prepare.js";
import { RunResources } from "../runtime/resources.js";
import { unlessAborted } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { mapStrings, mapValues } from "../util/json.js";
import { count } from "../util/words.js";
import { type Check, runCheck } from "./doctor.js";
import { estimateUsage, MODEL_REQUESTS, ModelProbe, type ProbeResult } from "./model-probe.js";

export interface Estimate {
  requests: number;
  tokens: number;
  /** The cost is null if a model has no price. */
  cost: number | null;
}

interface LiveOptions {
  settings: RunSettings;
  runtime: RuntimeContext;
  signal: AbortSignal;
  /** This is called before the first request to a model. */
  onEstimate(estimate: Estimate): void;
}

/** An agent whose sandbox and servers have been tried. It has no `tools` if one of them did not start. */
interface StartedAgent {
  agent: ModelAgent;
  checks: Check[];
  tools: ToolSpec[];
  /** Models with the same `key` share the requests that do not depend on the agent. */
  models: { model: Model; key: string }[];
  /** The limits of the agent and of its callers. */
  limits: Partial<AgentConfig["limits"]>;
}

type Caller = { rights: Rights; depth: number };

/** A missing key then fails only the checks of its own model. */
const replaceModel = ({ provider, model }: Route, { message }: UserError): Model => ({
  label: `${provider.name}/${model.id}`,
  facts: getModelFacts(provider.name, model),
  complete: async () => failedReply({ kind: "auth", message }),
});

/** No task is run, so any value of its type does for a required input. */
const chooseInput = (input: InputConfig): unknown => input.default ?? input.enum?.[0] ?? "1";

function isNeeded({ name }: ProbeResult, { agent, limits }: StartedAgent): boolean {
  if (name.startsWith("tool")) return listToolPatterns(agent.config).length > 0;
  if (name === "usage") return (limits.tokens ?? limits.cost) !== undefined;
  return name === "price" ? limits.cost !== undefined : name === "key and model" || name === "streaming";
}

function checkSandboxAndServers(agent: ModelAgent, { sandbox }: Rights, { servers, inputs }: RunResources): Promise<Check[]> {
  const { config } = agent;
  const startSandbox = async (): Promise<string> => ["The sandbox starts.", ...(await sandbox.start())].join("\n");
  const startServer = async (mcp: typeof config.mcp): Promise<string> => {
    const alone = { ...agent, config: { ...config, mcp } };
    const { tools, warnings } = await servers.startFor(alone, inputs.get(agent) ?? {}, sandbox);
    return [`The server offers ${count(tools.length, "tool")}.`, ...warnings].join("\n");
  };
  const checks = runsCommands(config) ? [runCheck("sandbox", startSandbox, config.name)] : [];
  for (const [name, server] of Object.entries(config.mcp))
    checks.push(runCheck(`mcp ${name}`, () => startServer({ [name]: server }), config.name));
  return Promise.all(checks);
}

/** Gives each agent the rights that it has under its caller, since they decide where its servers run. */
async function startAgents(resources: RunResources): Promise<StartedAgent[]> {
  const all: StartedAgent[] = [];
  async function start(agent: AgentDefinition, above: StartedAgent["limits"], caller?: Caller): Promise<void> {
    if (all.some((each) => each.agent === agent)) return;
    const rights = grantRights(agent, resources, caller?.rights);
    const limits = { ...above, ...agent.config.limits };
    if (!isWorkflow(agent)) {
      const routes = listRoutes(agent.config);
      const models = (resources.prepared.models.get(agent) ?? []).map((model, index) => ({
        model,
        key: JSON.stringify([model.label, routes[index]?.provider, routes[index]?.model, agent.keyCommandFolders[index]]),
      }));
      const tools: ToolSpec[] = [];
      const build = async (): Promise<string> => {
        const built = await new AgentRunner(resources).build(agent, caller);
        if (built.kind === "agent") tools.push(...built.tools);
        return "The prompt and the tools are ready.";
      };
      const checks = await checkSandboxAndServers(agent, rights, resources);
      if (checks.every(({ ok }) => ok)) checks.push(await runCheck("start", build, agent.config.name));
      all.push({ agent, checks, tools, models, limits });
    }
    const depth = (caller?.depth ?? 0) + (isWorkflow(agent) ? 0 : 1);
    for (const subAgent of agent.subAgents) await start(subAgent, limits, { rights, depth });
  }
  await start(resources.prepared.top, {});
  return all;
}

function estimate(agents: StartedAgent[]): Estimate {
  const total: Estimate = { requests: 0, tokens: 0, cost: 0 };
  const seen = new Set<string>();
  for (const { tools, models } of agents) {
    const own = tools.length ? [{ tools, messages: [] }] : [];
    for (const { model, key } of models) {
      for (const usage of [...(seen.has(key) ? [] : MODEL_REQUESTS), ...own].map(estimateUsage)) {
        total.requests++;
        total.tokens += totalTokens(usage);
        total.cost = addCost(total.cost, model.facts.computeCost(usage));
      }
      seen.add(key);
    }
  }
  return total;
}

async function checkAgents(resources: RunResources, { signal, onEstimate }: LiveOptions): Promise<Check[]> {
  const agents = await startAgents(resources);
  onEstimate(estimate(agents));
  const probing = new Map<string, Promise<ProbeResult[]>>();
  async function checkModel(started: StartedAgent, model: Model, key: string): Promise<Check[]> {
    const probe = new ModelProbe(model, signal);
    if (!probing.has(key)) probing.set(key, probe.checkModel());
    const results = [...((await probing.get(key)) ?? [])];
    const answers = results.some(({ name, ok }) => name === "streaming" && ok);
    if (answers && started.tools.length) results.splice(2, 0, await probe.checkSchemas(started.tools));
    const agent = started.agent.config.name;
    return results.map((result) => ({ agent, model: model.label, ...result, isNeeded: isNeeded(result, started) }));
  }
  const checking = agents.flatMap((each) => [each.checks, ...each.models.map(({ model, key }) => checkModel(each, model, key))]);
  return (await Promise.all(checking)).flat();
}

/** Returns the checks without any secret. Whatever keeps the agent from starting at all is one failed check. */
export async function checkLive(top: AgentDefinition, options: LiveOptions): Promise<Check[]> {
  const runtime: RuntimeContext = { ...options.runtime, replaceModel, checkpoints: "never" };
  const settings = { ...options.settings, inputs: { ...mapValues(top.config.inputs, chooseInput), ...options.settings.inputs } };
  let redact = (text: string): string => text;
  let resources: RunResources | undefined;
  try {
    const prepared = await prepareAgent(top, settings, runtime);
    redact = (text) => prepared.redactor.text(text);
    resources = new RunResources(prepared, settings, runtime, newRunId());
    return mapStrings(await unlessAborted(checkAgents(resources, options), options.signal), redact);
  } catch (error) {
    if (options.signal.aborted) return [];
    if (!(error instanceof UserError)) throw error;
    return [{ agent: top.config.name, model: null, name: "start", ok: false, message: redact(error.message), isNeeded: true }];
  } finally {
    await resources?.close();
  }
}
