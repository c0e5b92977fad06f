// Version 1 of an agent's fingerprint, which batch results, saved attempts and the names of Redis queues hold.
//
// A fingerprint describes what the agent's files say, and not the resolved config. The defaults below belong to this version,
// and do not follow the product's. So a new key counts only where a file writes it, and a new default changes nothing.
// Never edit the description: add another version, and keep this one in `listFingerprints`.
import fs from "node:fs";
import { parse } from "yaml";
import { type AgentDefinition, listAgentTree, listRoutes, SELF } from "../config/agent-config.js";
import { listNamedScripts } from "../config/named-scripts.js";
import type { Step } from "../config/steps.js";
import type { Variables } from "../config/variables.js";
import type { RunSettings } from "../core/events.js";
import { listVariables } from "../expressions/template.js";
import type { AgentFile, Step as WrittenStep } from "../generated/agent-file.js";
import { decodeText } from "../util/decode.js";
import { orUndefined } from "../util/errors.js";
import { hashJson } from "../util/hash.js";
import { type JsonObject, mapValues, unique } from "../util/json.js";

const IGNORED_KEY = /^(version|name|description|extends|partial|checkpoints|notify|x-.*)$/;
const FILESYSTEM = ["read", "write", "edit", "list", "find", "search"];
const STEP_DEFAULTS: Partial<Record<Step["kind"], JsonObject>> = {
  agent: { concurrency: 1, inputs: {} },
  run: { concurrency: 1, env: {}, rerun: false },
  steps: { parallel: false },
};

const lowerCase = (hosts: string[]): string[] => unique(hosts.map((host) => host.toLowerCase()));
const anchor = (patterns?: string[] | null): string[] => (patterns ?? []).map((each) => each.replace(/^(!?)\.\//, "$1/"));

/**
 * Lists the sandbox's paths as the files spell them. Once resolved, they differ from one checkout or home to the next.
 */
function listWrittenPaths({ file, sources }: AgentDefinition): unknown[] {
  const agentFiles = sources.filter((source) => source === file || /\.ya?ml$/i.test(source));
  return agentFiles.flatMap((source) => {
    const written = orUndefined(() => parse(decodeText(fs.readFileSync(source)), { merge: true, logLevel: "silent" }));
    const { root, read, write } = written?.sandbox ?? {};
    return (root ?? read ?? write) ? [{ root, read, write }] : [];
  });
}

function describeSandbox(agent: AgentDefinition, { sandbox }: AgentFile): unknown {
  const { root: _root, read: _read, write: _write, hide, protect, network, credentials, ...others } = sandbox ?? {};
  const hosts = mapValues(credentials ?? {}, (each) => lowerCase(each ?? []));
  return {
    ...{ isolation: "required", read_only: false, env: [], timeout: "60s", ...others },
    hide: anchor(hide),
    protect: protect?.length ? anchor(protect) : undefined,
    network: Array.isArray(network) ? network.length > 0 && lowerCase(network) : (network ?? false),
    credentials: Object.keys(hosts).length ? hosts : undefined,
    paths: listWrittenPaths(agent),
  };
}

function describeRoutes({ fallback = [], ...first }: AgentFile): JsonObject {
  const describe = ({ provider, model }: Pick<AgentFile, "provider" | "model">) => ({
    provider: { name: "", retries: 5, idle_timeout: "10m", ...(typeof provider === "string" ? { name: provider } : provider) },
    model: { id: "", price: undefined, ...(typeof model === "string" ? { id: model } : model) },
  });
  const top = describe(first);
  const others = fallback.map(describe).map(({ provider, model }) => {
    const isSame = provider.name === top.provider.name && model.id === top.model.id;
    return { provider, model: { ...model, price: model.price ?? (isSame ? top.model.price : undefined) } };
  });
  return { ...top, fallback: others };
}

function describeSteps(written: WrittenStep[] | undefined, resolved: Step[]): unknown[] | undefined {
  return written?.map((step, index) => {
    const each = resolved[index] as Step;
    return {
      ...{ kind: each.kind, name: each.name, continue_on_error: false, ...STEP_DEFAULTS[each.kind], ...step },
      agent: each.kind === "agent" ? each.agent : undefined,
      steps: each.kind === "steps" ? describeSteps(step.steps as WrittenStep[], each.steps) : undefined,
    };
  });
}

function describeAgent(agent: AgentDefinition, adjust: (written: AgentFile) => AgentFile): unknown {
  const written = adjust(agent.tree.toJS() as AgentFile);
  const { tools = [], checks = [], compaction } = written;
  const {
    system_prompt = "",
    prompt_parts,
    steps = [],
  }: { system_prompt?: string; prompt_parts?: unknown; steps?: Step[] } = agent.config;
  const skills = "skills" in agent ? agent.skills : [];
  return {
    agents_md: false,
    ...Object.fromEntries(Object.entries(written).filter(([key]) => !IGNORED_KEY.test(key))),
    ...describeRoutes(written),
    system_prompt,
    prompt_parts,
    inputs: mapValues(written.inputs ?? {}, (input) => ({ type: "string", ...input })),
    tools: unique(
      tools.flatMap((tool): unknown[] => {
        if (typeof tool !== "string") return [{ ...tool, parameters: { type: "object", ...tool.parameters } }];
        return tool === "filesystem" ? FILESYSTEM : [tool];
      }),
    ),
    mcp: mapValues(written.mcp ?? {}, (server) => ({ timeout: "2m", ...server })),
    skills: skills.map(({ name, description, instructions }) => ({ name, description, instructions })),
    agents: [
      ...(written.agents?.includes(SELF) ? [SELF] : []),
      ...agent.subAgents.map((each) => [each.config.name, each.config.description, describeAgent(each, adjust)]),
    ],
    sandbox: describeSandbox(agent, written),
    // `unattended` decides whether a stored result counts as done, and not what the agent does in a batch.
    permissions: { deny: [], ask: [], allow: [], ...written.permissions, unattended: undefined },
    hooks: { before_tool: [], after_tool: [], ...written.hooks },
    checks: checks.map((check) => ({ timeout: "10m", ...(typeof check === "string" ? { run: check } : check) })),
    limits: { turns: 100, attempts: 3, ...written.limits },
    compaction: compaction !== false && { strategy: "summary", at: 0.8, ...(compaction !== true && compaction) },
    steps: describeSteps(written.steps, steps),
    scripts: listNamedScripts(agent).map((file) => orUndefined(() => decodeText(fs.readFileSync(file)))),
  };
}

/** Two agents that behave the same have the same fingerprint, wherever their files are and whatever their comments say. */
export function computeFingerprint(
  agent: AgentDefinition,
  { provider, model }: RunSettings,
  adjust = (written: AgentFile): AgentFile => written,
): string {
  return hashJson({ agent: describeAgent(agent, adjust), provider, model });
}

/** A server that was not isolated needs one of these keys to keep the access that it had, so adding one is no change. */
function withoutServerAccess(written: AgentFile): AgentFile {
  const mcp = mapValues(written.mcp ?? {}, (server) => ({
    ...server,
    isolated: server.isolated || undefined,
    network: undefined,
  }));
  return { ...written, mcp };
}

/** Every fingerprint under which this agent's work may be stored. New work is stored under the first. */
export function listFingerprints(agent: AgentDefinition, settings: RunSettings): [string, ...string[]] {
  return [computeFingerprint(agent, settings), computeFingerprint(agent, settings, withoutServerAccess)];
}

/** Lists the values of the variables that choose a provider or a model. A fingerprint holds only their names. */
export function listModelChoices(agent: AgentDefinition, variables: Variables): (string | null)[] {
  const routes = listAgentTree(agent).flatMap(({ config }) => listRoutes(config));
  return listVariables(routes.map(({ provider, model }) => [provider.name, model])).map((name) => variables.get(name) ?? null);
}
