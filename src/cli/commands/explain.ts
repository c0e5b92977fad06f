import { getModelFacts } from "../../catalog/facts.js";
import { defaultApi, findVendor } from "../../catalog/vendors.js";
import {
  type AgentConfig,
  type AgentDefinition,
  listCommandTools,
  type McpConfig,
  type Route,
  whereServed,
} from "../../config/agent-config.js";
import { loadAgent } from "../../config/load.js";
import { hideKeys, withoutSecrets } from "../../config/without-secrets.js";
import { NO_USAGE } from "../../core/messages.js";
import { BYTES_PER_TOKEN, estimateContext } from "../../core/tokens.js";
import { previewRequest } from "../../runtime/preview.js";
import { plainText } from "../../util/plain-text.js";
import { formatCost, formatTokens } from "../../views/format.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { prettyFinding } from "../findings.js";
import { createLoadContext } from "../load-context.js";

type Section = [label: string, lines: (string | false | undefined)[]];

/** What goes to an endpoint or a server beside the requests themselves. */
function sent(label: string, values: Record<string, string> = {}): string[] {
  const pairs = Object.entries(values).map(([name, value]) => `${name}=${value}`);
  return pairs.length ? [`${label}: ${pairs.join(", ")}`] : [];
}

function describeServer([name, server]: [string, McpConfig]): string[] {
  return [`${name}: ${whereServed(server)}`, ...sent("  env", server.env), ...sent("  headers", server.headers)];
}

function describeRoute({ provider, model }: Route): string[] {
  const vendor = findVendor(provider.name);
  const endpoint = provider.base_url ?? (vendor && `${vendor.baseUrl} (or ${vendor.urlVariable})`);
  const key = provider.api_key_env ?? vendor?.keyVariable;
  const api = provider.api ?? (vendor ? defaultApi(vendor, provider.base_url) : "served");
  // Where a variable names the provider, only what the file itself says is known.
  const reach = [endpoint && `${api} at ${endpoint}`, key ? `key from ${key}` : vendor && "no key"].filter(Boolean).join(", ");
  const { contextWindow, computeCost } = getModelFacts(provider.name, model);
  const [input = null, output = null] = ["input", "output"].map((kind) => computeCost({ ...NO_USAGE, [kind]: 1000 }));
  const price =
    input === null || output === null
      ? "price unknown"
      : `${formatCost(input * 1000)} in and ${formatCost(output * 1000)} out a million`;
  return [
    `${provider.name}/${model.id}${model.reasoning ? `, reasoning ${model.reasoning}` : ""}`,
    ...(reach ? [reach] : []),
    ...sent("headers", provider.headers),
    ...sent("query", provider.query),
    `window of ${formatTokens(contextWindow)} tokens, ${price}`,
  ];
}

function describeSandbox({ sandbox }: AgentConfig): Section[1] {
  const { root, read_only, isolation, network, timeout } = sandbox;
  const lists = (["read", "write", "hide", "protect", "env"] as const).map(
    (key) => sandbox[key].length > 0 && `${key}: ${sandbox[key].join(", ")}`,
  );
  const reach = typeof network === "boolean" ? (network ? "all" : "none") : network.join(", ");
  return [
    `root: ${root}${read_only ? " (read-only)" : ""}`,
    `isolation: ${isolation}`,
    `network: ${reach}`,
    ...lists,
    `timeout: ${timeout}`,
  ];
}

async function buildSections(agent: AgentDefinition): Promise<Section[]> {
  const { config } = agent;
  const preview = await previewRequest(agent, createLoadContext().home);
  const tokens = estimateContext({ ...preview, messages: [] });
  const servers = Object.entries(config.mcp);
  const size = `about ${((tokens * BYTES_PER_TOKEN) / 1000).toFixed(1)} kB (${formatTokens(tokens)} tokens) before the task`;
  const { compaction } = config;
  return [
    ["Agent", [config.name, config.description?.trim()]],
    ["Model", describeRoute(config)],
    ["Fallback", config.fallback.flatMap(describeRoute)],
    [
      "Inputs",
      Object.entries(config.inputs).map(
        ([name, input]) => `${name}: ${input.type}, ${input.default === undefined ? "required" : `default ${input.default}`}`,
      ),
    ],
    ["Task", [config.task?.trim()]],
    ["Tools", [preview.tools.map((tool) => tool.name).join(", ") || "none"]],
    ["Commands", listCommandTools(config).map(({ name, run }) => `${name}: ${[run].flat().join(" ").trim()}`)],
    ["MCP", servers.flatMap(describeServer)],
    ["Skills", [agent.skills.map((skill) => skill.name).join(", ")]],
    ["Sub-agents", config.agents],
    ["Sandbox", describeSandbox(config)],
    [
      "Permissions",
      Object.entries(config.permissions).map(([kind, rules]) => rules.length > 0 && `${kind}: ${rules.join(", ")}`),
    ],
    [
      "Hooks",
      Object.entries(config.hooks).flatMap(([when, hooks]) =>
        hooks.map(({ match = "*", run }) => `${when} ${match}: ${run.trim()}`),
      ),
    ],
    ["Checks", config.checks.map(({ run }) => run.trim())],
    [
      "Limits",
      [
        Object.entries(config.limits)
          .map(([name, limit]) => `${name} ${limit}`)
          .join(", "),
      ],
    ],
    ["Compaction", [compaction ? `${compaction.strategy} at ${Math.round(compaction.at * 100)}% of the window` : "off"]],
    ["Request", [servers.length ? `${size} and the tools of MCP servers` : size]],
    ["Prompt", [hideKeys(preview.systemPrompt).trimEnd() || "none"]],
  ];
}

export async function explainCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json"]);
  const loaded = await loadAgent(args.words[0] ?? "", createLoadContext());
  const agent = { ...loaded, config: withoutSecrets(loaded.config) };
  stderr.lines(agent.warnings.flatMap((warning) => prettyFinding(warning, stderr.paint)));
  if (format === "json") {
    stdout.json(agent.config, 2);
    return EXIT.done;
  }
  for (const [label, entries] of await buildSections(agent)) {
    const lines = entries.flatMap((entry) => (entry ? plainText(entry).split("\n") : []));
    stdout.lines(lines.map((line, index) => `${stdout.paint.bold((index ? "" : label).padEnd(12))} ${line}`.trimEnd()));
  }
  return EXIT.done;
}
