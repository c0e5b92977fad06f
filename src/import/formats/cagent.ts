import { isObject, type JsonObject, unique } from "../../util/json.js";
import { ADVICE, asList, asObject, asString, asStrings, type Draft, Fields, type Importer, type Source } from "../draft.js";
import { findRoute, findRouteByPath, toModelKeys } from "../models.js";
import { Rights, WRITING_TOOLS } from "../rights.js";
import { type Inputs, toTemplate, useInput } from "../templates.js";
import { addToolset, applyPermissions } from "./cagent-toolsets.js";

const VARIABLE = /\$\{env\.(\w+)\}/g;
const EFFORTS = ["low", "medium", "high", "xhigh", "max"];

const KEY_ADVICE = {
  "welcome_message metadata version": ADVICE.display,
  commands: "make a skill of each command, which the chat then offers as /NAME",
  "add_date add_environment_info": "odd adds nothing to the prompt; pass what the agent needs as an input",
  rag: "odd has no index of documents; put them in the root, where `search` finds them",
};

/** Returns `provider` and `model` for `provider/id`, or for a key of `models`. */
function convertModel(reference: string, agent: Fields, { fields }: Source): JsonObject {
  const named = asObject(fields.models)[reference];
  const [provider, ...rest] = reference.split("/");
  const model = agent.open("model", isObject(named) ? named : { provider, model: rest.join("/") });
  const [vendor = "", id] = [model.text("provider"), model.text("model")];
  const custom = asObject(asObject(fields.providers)[vendor]);
  const base_url = model.text("base_url") ?? asString(custom.base_url);
  const api_key_env = model.text("token_key") ?? asString(custom.token_key);
  const api = custom.api_type === "openai_responses" ? "responses" : undefined;
  const route = findRoute(custom.base_url ? "openai" : vendor, id);
  if (!route) return toModelKeys(agent, reference);

  const effort = asObject(named).thinking_budget;
  const reasoning = EFFORTS.includes(String(effort)) ? model.take("thinking_budget") : undefined;
  const settings = { max_tokens: model.take("max_tokens"), temperature: model.take("temperature"), reasoning };
  model.loseRest({}, ADVICE.extra);
  const keys = toModelKeys(agent, reference, route, settings);
  return base_url || api_key_env ? { ...keys, provider: { name: route.provider, api, base_url, api_key_env } } : keys;
}

interface Agent extends Draft {
  /** The names under `sub_agents` and `handoffs`. */
  callees: string[];
}

function convertAgent(name: string, written: JsonObject, source: Source): Agent {
  const agent = new Fields(written, [], `agents.${name}.`);
  const inputs: Inputs = {};
  const instruction = asStrings(agent.take("instruction")).join("\n\n");
  const prompt = toTemplate(instruction, VARIABLE, ([, variable = ""]) => useInput(inputs, variable, { default: "" }));

  const rights = new Rights(agent);
  for (const toolset of asList(agent.take("toolsets"))) addToolset(asObject(toolset), agent, rights, source);
  applyPermissions(asObject(source.fields.permissions), agent, rights);
  if (asObject(written.hooks).pre_tool_use) rights.askInsteadOf("hooks.pre_tool_use");
  if (agent.loseBounds(/^(readonly|permissions)$/)) rights.askFirst(["shell", ...WRITING_TOOLS, ...rights.listOthers()]);

  const [model = "", ...alloy] = asStrings(agent.take("model")).flatMap((text) => text.split(",").map((each) => each.trim()));
  if (alloy.length) agent.lose("model", "odd does not alternate between models, so the agent has the first");
  const fallback = agent.open("fallback");
  const routes = asStrings(fallback.take("models")).flatMap((reference) => {
    const isNamed = isObject(asObject(source.fields.models)[reference]);
    const route = isNamed ? convertModel(reference, fallback, source) : findRouteByPath(reference);
    if (!route?.provider) fallback.lose("models", `odd cannot use "${reference}"; add it to \`fallback\` with its provider`);
    return route?.provider ? [route] : [];
  });
  fallback.loseRest();

  const promptFiles = asStrings(agent.take("add_prompt_files"));
  if (promptFiles.some((file) => file !== "AGENTS.md"))
    agent.lose("add_prompt_files", "add these files as parts of `system_prompt`");
  const handoffs = asStrings(agent.take("handoffs"));
  if (handoffs.length)
    agent.lose("handoffs", "these have become sub-agents, which hand the conversation back when they are done");
  const keys = {
    description: agent.text("description"),
    ...convertModel(model, agent, source),
    fallback: routes,
    agents_md: promptFiles.includes("AGENTS.md") || undefined,
    inputs,
    ...rights.toKeys(),
    output: asObject(agent.take("structured_output")).schema,
    limits: { turns: agent.take("max_iterations") || undefined },
  };
  const callees = unique([...asStrings(agent.take("sub_agents")), ...handoffs]);
  return { name, keys, prompt, callees, losses: agent.loseRest(KEY_ADVICE) };
}

/** Cuts the links that odd cannot have, and gives each caller its sub-agents' hosts, since they get no more than it has. */
function link(agent: Agent, agents: Agent[], callers: Agent[] = []): void {
  if (agent.subAgents) return;
  agent.subAgents = [];
  const sandbox = asObject(agent.keys.sandbox);
  for (const name of agent.callees) {
    const callee = agents.find((each) => each.name === name);
    if (!callee || callee === agent || callers.includes(callee)) {
      const message = callee ? "agents cannot call each other in a circle, so this link is left out" : ADVICE.delegation;
      agent.losses.push({ key: `agents.${agent.name}.sub_agents.${name}`, message });
      continue;
    }
    link(callee, agents, [...callers, agent]);
    agent.subAgents.push(callee);
    sandbox.network = unique([...asStrings(sandbox.network), ...asStrings(asObject(callee.keys.sandbox).network)]);
  }
}

export const importCagent: Importer = (source) => {
  const file = new Fields(source.fields);
  const agents = Object.entries(asObject(file.take("agents"))).sort(([a], [b]) => Number(b === "root") - Number(a === "root"));
  const drafts = agents.map(([name, agent]) => convertAgent(name, asObject(agent), source));
  const [top] = drafts;
  if (!top) throw new Error("it has no `agents`");
  for (const draft of drafts) link(draft, drafts);
  for (const key of ["models", "providers", "mcps", "permissions"]) file.take(key);
  top.losses.push(...file.loseRest(KEY_ADVICE));
  if (top.name === "root") top.name = source.name;
  return drafts;
};
