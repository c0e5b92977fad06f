import path from "node:path";
import { buildDefaultUrl } from "../../catalog/clouds.js";
import { getModelFacts } from "../../catalog/facts.js";
import { defaultApi, findVendor } from "../../catalog/vendors.js";
import {
  type ActionConfig,
  type AgentDefinition,
  describeServerLocation,
  expandAuth,
  isWorkflow,
  listCommandTools,
  listToolPatterns,
  type McpConfig,
  type ModelAgent,
  type Route,
  type WorkflowDefinition,
} from "../../config/agent-config.js";
import { hideKeys } from "../../config/secrets/without-secrets.js";
import type { EventOf } from "../../core/events.js";
import { NO_USAGE } from "../../core/messages.js";
import { BYTES_PER_TOKEN, estimateContext } from "../../core/tokens.js";
import type { Network } from "../../net/hosts.js";
import { mayBeMeantForAutoRun } from "../../sandbox/files/auto-run.js";
import { listExceptions } from "../../sandbox/spec.js";
import { isInside } from "../../util/files.js";
import { asText, mapValues } from "../../util/json.js";
import { formatCommand, plainText } from "../../util/plain-text.js";
import { quote } from "../../util/words.js";
import { formatCost, formatTokens } from "../format.js";
import type { Paint } from "../terminal/paint.js";
import { describeSteps } from "./steps.js";

/** The first request, without the task. */
type RequestPreview = Pick<EventOf<"agent.started">, "systemPrompt" | "tools">;

/** A line that is not there is left out, and so is a section without lines. */
type Lines = (string | false | undefined)[];
type Section = [label: string, lines: Lines];

/** Gives a line for each setting that has a value. A list is joined by commas. */
function describeSettings(settings: Record<string, string | string[] | undefined>, indent = ""): string[] {
  const texts = Object.entries(settings).map(([key, value = ""]) => [key, [value].flat().join(", ")]);
  return texts.flatMap(([key, text]) => (text ? `${indent}${key}: ${text}` : []));
}

const listPairs = (values: object = {}, sign = "="): string[] => Object.entries(values).map((pair) => pair.join(sign));
const describeNetwork = (network: Network): string => (network === true ? "all" : (network || []).join(", ") || "none");

function describeServer([name, server]: [string, McpConfig]): Lines {
  const { scopes, ...auth } = expandAuth(server.auth) ?? {};
  const network = server.network === undefined ? undefined : describeNetwork(server.network);
  const OAuth = listPairs({ ...auth, ...(scopes && { scopes: scopes.join(" ") }) });
  const settings = { network, env: listPairs(server.env), headers: listPairs(server.headers), OAuth, tools: server.tools };
  return [
    `${name}: ${describeServerLocation(server)}${server.type ? ` (${server.type})` : ""}`,
    ...describeSettings(settings, "  "),
  ];
}

function describeAction([name, action]: [string, ActionConfig]): Lines {
  const { use, request, max, rerun, markdown, mentions, links } = action;
  const written = { with: action.with, headers: request?.headers, json: request?.json };
  const settings = mapValues(written, (value) => JSON.stringify(value)?.replace(/^\{\}$/, ""));
  return [
    `${name}: ${use ?? `${request?.method} ${request?.url}`} (max ${max})`,
    ...describeSettings({ ...settings, markdown, mentions, links }, "  "),
    rerun && "  is sent again unasked after an unknown outcome",
  ];
}

function describeRoute({ provider, model }: Route): Lines {
  const vendor = findVendor(provider.name);
  const isBedrock = vendor?.cloud === "bedrock";
  const api = provider.api ?? (vendor && defaultApi(vendor, provider.base_url));
  const standardUrl =
    vendor && api && `${buildDefaultUrl(vendor, api, { ...provider, id: model.id })} (or ${vendor.urlVariable})`;
  const endpoint = provider.base_url ?? standardUrl;
  const command = provider.api_key_command && `the command ${provider.api_key_command.join(" ")} (outside the sandbox)`;
  const key =
    command ?? provider.api_key_env ?? (isBedrock ? `${vendor.keyVariable} or AWS_SECRET_ACCESS_KEY` : vendor?.keyVariable);
  const region = provider.region ?? (isBedrock && "from AWS_REGION");
  const { contextWindow, computeCost } = getModelFacts(provider.name, model);
  const [input, output] = ["input", "output"].map((kind) => computeCost({ ...NO_USAGE, [kind]: 1000 }) ?? undefined);
  const hasPrice = input !== undefined && output !== undefined;
  const price = hasPrice ? `${formatCost(input * 1000)} in and ${formatCost(output * 1000)} out a million` : "price unknown";
  const join = (...parts: Lines): string => parts.filter(Boolean).join(", ");
  return [
    join(`${provider.name}/${model.id}`, model.reasoning && `reasoning ${model.reasoning}`),
    // Where a variable names the provider, only what the file itself says is known.
    join(endpoint && `${api ?? "served"} at ${endpoint}`, key ? `key from ${key}` : vendor && "no key"),
    join(provider.project && `project ${provider.project}`, region && `region ${region}`),
    ...describeSettings({ headers: listPairs(provider.headers), query: listPairs(provider.query) }),
    `window of ${formatTokens(contextWindow)} tokens, ${price}`,
  ];
}

function describeSandbox({ config: { sandbox }, file }: AgentDefinition): Lines {
  const { root, read_only, isolation, network, read, write, hide, protect, env } = sandbox;
  const lifting = write.filter((each) => isInside(each, root) && mayBeMeantForAutoRun(each, root, [path.dirname(file)]));
  const except = (names: string[]): string => (names.length ? `, except ${names.join(", ")}` : "");
  return [
    `root: ${root}${read_only ? " (read-only)" : ""}`,
    ...describeSettings({ isolation, network: describeNetwork(network), read, write, hide, protect, env }),
    `hidden by default: .env and other secret files${except(listExceptions(hide))}`,
    `protected by default: files that other programs run${except([...listExceptions(protect), ...lifting])}`,
    ...Object.entries(sandbox.credentials).map(([name, hosts]) => `credential: ${name} for ${hosts.join(", ")}`),
    `timeout: ${sandbox.timeout}`,
  ];
}

function describeTask({ config }: AgentDefinition): Section[] {
  const inputs = Object.entries(config.inputs).map(([name, input]) => {
    const type = input.type === "file" ? "file (attached to the task)" : input.type;
    return `${name}: ${type}, ${input.default === undefined ? "required" : `default ${input.default}`}`;
  });
  return [
    ["Inputs", inputs],
    ["Task", [config.task?.trim()]],
  ];
}

function describeRights(agent: AgentDefinition): Section[] {
  const notifications = agent.config.notify.flatMap(({ when, url, headers, json }) => [
    `${when.join(", ")}: ${url}`,
    ...describeSettings({ headers: listPairs(headers), json: JSON.stringify(json) }, "  "),
  ]);
  return [
    ["Sandbox", describeSandbox(agent)],
    ["Permissions", describeSettings(mapValues({ ...agent.config.permissions }, (value) => [value ?? []].flat().map(String)))],
    ["Notify", notifications],
  ];
}

export function describeWorkflow(workflow: WorkflowDefinition): Section[] {
  const { config, subAgents } = workflow;
  // Each agent has its own limits on turns and attempts.
  const { turns: _turns, attempts: _attempts, ...limits } = config.limits;
  const agents = subAgents.map(({ config: own }) =>
    isWorkflow(own)
      ? `${own.name}: a workflow`
      : `${own.name}: ${own.provider.name}/${own.model.id}; ${listToolPatterns(own).join(", ") || "no tools"}`,
  );
  return [
    ["Workflow", [config.name, config.description?.trim()]],
    ...describeTask(workflow),
    ["Steps", describeSteps(workflow)],
    ["Result", [asText(config.result)?.trim()]],
    ["Actions", Object.entries(config.actions).flatMap(describeAction)],
    ["Agents", agents.map(hideKeys)],
    ...describeRights(workflow),
    ["Limits", [listPairs(limits, " ").join(", ")]],
    ["Checkpoints", [config.checkpoints === false ? "off" : "on"]],
  ];
}

export function describeAgent(agent: ModelAgent, preview: RequestPreview): Section[] {
  const { config } = agent;
  const { compaction, prompt_parts: parts = [] } = config;
  const tokens = estimateContext({ ...preview, messages: [] });
  const servers = Object.entries(config.mcp);
  const size = `about ${((tokens * BYTES_PER_TOKEN) / 1000).toFixed(1)} kB (${formatTokens(tokens)} tokens) before the task`;
  const threshold = (at: number): string => (at > 1 ? `${at} tokens` : `${Math.round(at * 100)}% of the window`);
  const hooks = Object.entries(config.hooks).flatMap(([when, list]) => list.map((hook) => ({ when, ...hook })));
  return [
    ["Agent", [config.name, config.description?.trim()]],
    ["Model", describeRoute(config)],
    ["Fallback", config.fallback.flatMap(describeRoute)],
    ...describeTask(agent),
    ["Tools", [preview.tools.map((tool) => tool.name).join(", ") || "none"]],
    ["Commands", listCommandTools(config).map(({ name, run }) => `${name}: ${formatCommand(run).trim()}`)],
    ["Actions", Object.entries(config.actions).flatMap(describeAction)],
    ["MCP", servers.flatMap(describeServer)],
    ["Skills", [agent.skills.map((skill) => skill.name).join(", ")]],
    ["Sub-agents", config.agents],
    ...describeRights(agent),
    ["Hooks", hooks.map(({ when, match = "*", run }) => `${when} ${match}: ${run.trim()}`)],
    ["Checks", config.checks.map(({ run }) => run.trim())],
    ["Limits", [listPairs(config.limits, " ").join(", ")]],
    ["Compaction", [compaction ? `${compaction.strategy} at ${threshold(compaction.at)}` : "off"]],
    ["Checkpoints", [config.checkpoints === false ? "off" : "on"]],
    ["Request", [servers.length ? `${size} and the tools of MCP servers` : size]],
    ["Prompt if", parts.map((part) => part.if && hideKeys(`${part.if}: ${quote(part.text.trim())}`))],
    ["Prompt", [hideKeys(preview.systemPrompt).trimEnd() || "none"]],
  ];
}

/** Lays out the text of `odd explain`. The caller removes the secrets from the agent before it is described. */
export function formatSections(own: Section[], paint: Paint, policyLines: string[] = []): string[] {
  const sections = own.toSpliced(own.findIndex(([label]) => label === "Limits") + 1, 0, ["Policy", policyLines]);
  return sections.flatMap(([label, entries]) => {
    const lines = entries.flatMap((entry) => (entry ? plainText(entry).split("\n") : []));
    return lines.map((line, index) => `${paint.bold((index ? "" : label).padEnd(12))} ${line}`.trimEnd());
  });
}
