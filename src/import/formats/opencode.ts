import { asLiteral } from "../../expressions/template.js";
import { isObject } from "../../util/json.js";
import { ADVICE, asObject, asString, asToolList, Fields, type Importer, listMatches } from "../draft.js";
import { findRouteByPath, toModelKeys } from "../models.js";
import { ALL_TOOLS, Rights, type Verdict, WRITING_TOOLS } from "../rights.js";

/** opencode has one permission for all the tools that change files. */
const TOOLS = {
  "bash shell": ["shell"],
  read: ["read"],
  list: ["list"],
  glob: ["find"],
  grep: ["search"],
  "edit write patch multiedit": WRITING_TOOLS,
  webfetch: ["fetch"],
  todowrite: ["todo"],
  question: ["question"],
};

const KEY_ADVICE = { "mode hidden color id name type category version author tags": ADVICE.display, top_p: ADVICE.extra };
const TOOL_ADVICE = {
  external_directory: "the agent sees only its root; list other folders in `sandbox.read` or `sandbox.write`",
};

/** Anything that is not clearly allowed or asked about is denied. */
const toVerdict = (value: unknown): Verdict => (value === "allow" || value === true ? "allow" : value === "ask" ? "ask" : "deny");

const isForAll = (pattern: string): boolean => /^[*/]+$/.test(pattern);

/** Puts the rule for everything first, so that it lifts no restriction that is written before it. */
const sortRules = (rules: object): [string, unknown][] =>
  Object.entries(rules).sort(([a], [b]) => Number(isForAll(b)) - Number(isForAll(a)));

/** A tool's name may be a pattern. `*` does not turn on `question`, which odd's agents have only by name. */
const findTools = (name: string): string[] => (name === "*" ? ALL_TOOLS : listMatches(TOOLS, name));

/** In opencode the last rule that matches wins, so a `*` that restricts also takes back what the rules before it allow. */
function applyLateRules(key: string, written: unknown, rights: Rights, fields: Fields): void {
  for (const [tool, rules] of [["*", written] as const, ...Object.entries(asObject(written))]) {
    const [, effect = "allow"] = Object.entries(asObject(rules)).find(([name], index) => index > 0 && isForAll(name)) ?? [];
    if (toVerdict(effect) === "allow") continue;
    if (effect === "ask") rights.askFirst(findTools(tool));
    else rights.set(findTools(tool), "deny");
    fields.lose(`${key}.${tool}`, "the rule for `*` overrides those before it; to keep them, put it first and import again");
  }
}

/** Lists the rules of either form: a mapping from tools to patterns, or a list of `{ action, resource, effect }`. */
function listRules(permission: unknown): [tool: string, pattern: string, effect: unknown][] {
  if (Array.isArray(permission))
    return permission.map(asObject).map((rule) => [asString(rule.action) ?? "*", asString(rule.resource) ?? "*", rule.effect]);
  // A value in place of a mapping is the rule for everything.
  const toEntries = (value: unknown) => sortRules(isObject(value) ? value : { "*": value });
  return toEntries(permission ?? {}).flatMap(([tool, rules]) =>
    toEntries(rules).map((rule) => [tool, ...rule] as [string, string, unknown]),
  );
}

export const importOpencode: Importer = (source) => {
  const fields = new Fields(source.fields);
  const rights = new Rights(fields);
  const apply = (key: string, tool: string, verdict: Verdict, pattern = "*"): void => {
    const tools = findTools(tool);
    // Only `edit` is a permission in opencode, so a rule for `write` or `patch` lifts nothing.
    if (key === "tools" || verdict === "deny" || !/^(write|patch|multiedit)$/.test(tool)) rights.set(tools, verdict, pattern);
    else if (verdict === "ask") rights.askFirst(tools);
    else fields.lose(`${key}.${tool}`, "opencode has no such permission; to allow this, write the rule under `edit`");
    if (!tools.length && verdict !== "deny" && tool !== "todoread") fields.loseTool(key, tool, TOOL_ADVICE);
  };

  const written = fields.take("tools") ?? {};
  const switches = isObject(written) ? sortRules(written) : [["*", false], ...asToolList(written).map((name) => [name, true])];
  const isOn = new Map(switches.map(([tool, value]) => [String(tool).toLowerCase(), toVerdict(value) !== "deny"]));
  rights.set(ALL_TOOLS, isOn.get("*") === false ? "deny" : "allow");
  for (const [tool, on] of isOn) if (on) apply("tools", tool, "allow");
  for (const key of ["permission", "permissions"])
    for (const [tool, pattern, effect] of listRules(fields.take(key))) apply(key, tool, toVerdict(effect), pattern);
  for (const key of ["tools", "permission"]) applyLateRules(key, source.fields[key], rights, fields);
  // A tool that is turned off stays off whatever the permissions say, unless it is also turned on under its own name.
  const off = [...isOn].flatMap(([tool, on]) => (on || tool === "*" ? [] : findTools(tool)));
  for (const tool of off) if (!isOn.get(tool)) rights.set([tool], "deny");

  const model = fields.text("model");
  const settings = { temperature: fields.take("temperature"), reasoning: fields.text("reasoningEffort") };
  const keys = {
    description: fields.text("description"),
    ...toModelKeys(fields, model, findRouteByPath(model ?? ""), settings),
    agents_md: true,
    ...rights.toKeys(),
    limits: { turns: fields.take("steps", "maxSteps") },
  };
  return [{ name: source.name, keys, prompt: asLiteral(source.body), losses: fields.loseRest(KEY_ADVICE) }];
};
