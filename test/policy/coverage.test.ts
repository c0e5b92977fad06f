import fs from "node:fs";
import { expect, test } from "vitest";
import { AGENT_COMPARERS, WORKFLOW_COMPARERS } from "../../src/diff/compare.js";
import { isNeutral } from "../../src/diff/comparers.js";
import { LIMIT_COMPARERS } from "../../src/diff/rules/guards.js";
import { MODEL_COMPARERS, PROVIDER_COMPARERS } from "../../src/diff/rules/models.js";
import { SANDBOX_COMPARERS } from "../../src/diff/rules/sandbox.js";
import { SERVER_COMPARERS } from "../../src/diff/rules/tools.js";
import { policySchema } from "../../src/generated/policy-schema.js";
import { REPOSITORY } from "../support/project.js";

/** The agent keys that each key of a policy bounds. */
const BOUNDS = {
  models: "provider.name model.id model.extra fallback",
  endpoints: "provider.base_url provider.region provider.project mcp.url mcp.auth notify actions",
  host_commands: "provider.api_key_command mcp.command mcp.args mcp.env mcp.isolated",
  "sandbox.root": "sandbox.root",
  "sandbox.isolation": "sandbox.isolation",
  "sandbox.network": "sandbox.network mcp.network",
  "sandbox.read": "sandbox.read system_prompt prompt_parts skills inputs",
  "sandbox.write": "sandbox.write",
  "sandbox.env": "sandbox.env sandbox.credentials provider.api_key_env provider.headers provider.query mcp.headers",
  "limits.turns": "limits.turns",
  "limits.tokens": "limits.tokens",
  "limits.cost": "limits.cost model.price",
  "limits.time": "limits.time",
  "limits.attempts": "limits.attempts",
};
const SECTIONS = {
  provider: PROVIDER_COMPARERS,
  model: MODEL_COMPARERS,
  mcp: SERVER_COMPARERS,
  sandbox: SANDBOX_COMPARERS,
  limits: LIMIT_COMPARERS,
};

/** `odd diff` has a rule for every key of the schema. Any rule but `isNeutral` may say "widens". */
const listWideningKeys = (rules, prefix = "") =>
  Object.entries(rules).flatMap(([key, rule]) => {
    if (!prefix && SECTIONS[key]) return listWideningKeys(SECTIONS[key], `${key}.`);
    return rule === isNeutral ? [] : prefix + key;
  });

test("a policy bounds each key that can widen an agent, or the manual says why not", () => {
  const [, section] = fs.readFileSync(`${REPOSITORY}/docs/reference/policy.md`, "utf8").split("## What a policy does not bound");
  const outOfScope = [...section.matchAll(/^\| (`.*?) \|/gm)].flatMap(([, cell]) => cell.match(/[\w.]+/g));
  const known = [...Object.values(BOUNDS).flatMap((keys) => keys.split(" ")), ...outOfScope];
  expect(listWideningKeys({ ...AGENT_COMPARERS, ...WORKFLOW_COMPARERS }).filter((key) => !known.includes(key))).toEqual([]);
  for (const key of Object.keys(BOUNDS)) expect(policySchema).toHaveProperty(`properties.${key.replace(".", ".properties.")}`);
});
