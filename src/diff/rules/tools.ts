import { isDeepStrictEqual } from "node:util";
import {
  type CommandToolConfig,
  describeServerLocation,
  expandAuth,
  type McpAuth,
  type McpConfig,
  type ModelAgent,
  type ModelAgentConfig,
  sharesSandbox,
} from "../../config/agent-config.js";
import { hideKeys } from "../../config/secrets/without-secrets.js";
import { listVariables } from "../../expressions/template.js";
import type { JsonObject } from "../../util/json.js";
import { matchesWildcard } from "../../util/wildcard.js";
import { changed, narrows, shown, type Verdict, widens } from "../change.js";
import {
  byKey,
  byName,
  type Comparer,
  type Comparers,
  compareLimit,
  compareSentValues,
  grants,
  isNeutral,
  isWider,
  orSandbox,
  reworded,
} from "../comparers.js";
import { type Comparison, shownPath, type Version } from "../version.js";
import { SANDBOX_COMPARERS } from "./sandbox.js";

const withoutDescriptions = (schema: JsonObject): unknown =>
  JSON.parse(JSON.stringify(schema, (key, value) => (key === "description" && typeof value === "string" ? undefined : value)));

export const COMMAND_TOOL_COMPARERS: Comparers<CommandToolConfig> = {
  name: isWider,
  description: reworded,
  parameters: (before, after) =>
    isDeepStrictEqual(withoutDescriptions(before), withoutDescriptions(after))
      ? reworded(before, after)
      : [widens("takes other arguments")],
  run: isWider,
  timeout: orSandbox("timeout", compareLimit),
};

export const compareTools: Comparer<ModelAgentConfig["tools"]> = (before, after, comparison) => {
  const named = (all: typeof after) => Object.fromEntries(all.map((tool) => [typeof tool === "string" ? tool : tool.name, tool]));
  return byName(named(before), named(after), {
    added: (name, tool) => widens(`gains the tool ${name}${typeof tool === "string" ? "" : `, which runs ${shown(tool.run)}`}`),
    removed: (name) => narrows(`loses the tool ${name}`),
    kept: (from, to) =>
      typeof from === "string" || typeof to === "string"
        ? isWider(from, to)
        : byKey(COMMAND_TOOL_COMPARERS)(from, to, comparison),
  });
};

const compareAuth = byKey<McpAuth>({
  grant: isWider,
  client_id: isWider,
  callback_port: isNeutral,
  client_secret: (before, after) => changed("widens", before, after, "has another value"),
  // Without a list the server chooses, and it may choose fewer than a new list has.
  scopes: (before, after) => (before && after ? grants("requests", "no longer requests") : isWider)(before, after),
});

export const SERVER_COMPARERS: Comparers<McpConfig> = {
  type: isNeutral,
  command: isWider,
  args: (before = [], after = []) => isWider(before, after),
  env: compareSentValues,
  // A value that a variable gives may turn out to be `false`, so only `true` narrows.
  isolated: (before = true, after = true) => changed(after === true ? "narrows" : "widens", before, after),
  network: orSandbox("network", SANDBOX_COMPARERS.network),
  url: isWider,
  headers: compareSentValues,
  auth: (before, after, comparison) => {
    const [old, now] = [expandAuth(before), expandAuth(after)];
    if (old && now) return compareAuth(old, now, comparison);
    if (now) return [widens(`authorizes with OAuth (${now.grant})`)];
    return old ? [narrows("no longer authorizes with OAuth")] : [];
  },
  tools: (before = ["*"], after = ["*"]) => {
    const verdicts = grants("offers", "no longer offers", matchesWildcard)(before, after);
    return verdicts.map((verdict) => ({ ...verdict, message: verdict.message.replace(/ \*$/, " all its tools") }));
  },
  timeout: compareLimit,
};

export const compareServers: Comparer<ModelAgentConfig["mcp"], Comparison<ModelAgent>> = (before, after, comparison) =>
  byName(before, after, {
    added: (name, server) => widens(`gains the server ${name}: ${hideKeys(describeServerLocation(server))}`),
    removed: (name) => narrows(`loses the server ${name}`),
    kept: (from, to, name) => {
      const verdicts = byKey(SERVER_COMPARERS)(from, to, comparison);
      if (from.isolated !== false && !sharesSandbox(from) && sharesSandbox(to) && listVariables(to).length)
        verdicts.push(widens("shares the sandbox of commands, which can read its variables"));
      const [old, now] = [comparison.before, comparison.after].map(({ agent }) =>
        shownPath(agent.mcpFolders[name] ?? "", comparison),
      );
      if (from.command && to.command && old !== now) verdicts.push(widens(`starts in ${now}, not in ${old}`));
      return verdicts;
    },
  });

export function compareSkills(comparison: Comparison<ModelAgent>): Verdict[] {
  const named = ({ agent, files }: Version<ModelAgent>) =>
    Object.fromEntries(agent.skills.map((skill) => [skill.name, { ...skill, folder: files.identify(skill.folder) }]));
  return byName(named(comparison.before), named(comparison.after), {
    added: (name) => widens(`gains the skill ${name}`),
    removed: (name) => narrows(`loses the skill ${name}`),
    kept: (from, to) => [
      ...isWider(shownPath(from.folder, comparison), shownPath(to.folder, comparison)),
      ...reworded([from.description, from.instructions], [to.description, to.instructions]),
    ],
  });
}
