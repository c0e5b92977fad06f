// The actions of an agent file, and the variables that they read.
import { namesSecret } from "../core/redact.js";
import { findWholeExpression, listVariables } from "../expressions/template.js";
import { unique } from "../util/json.js";
import type { ActionConfig, Written } from "./agent-config.js";

const DEFAULTS = { max: 1, rerun: false, markdown: [], mentions: [], links: [] };

export const resolveAction = ({ request, parameters, ...action }: Written<"actions">[string]): ActionConfig => ({
  ...DEFAULTS,
  ...action,
  ...(request && { parameters: { type: "object", ...parameters }, request: { method: "POST", headers: {}, ...request } }),
});

/** Lists the variables that may hold the token of an action that comes with odd. */
export function listTokenVariables({ use, with: options }: ActionConfig): string[] {
  if (!use) return [];
  return typeof options?.token_env === "string" ? [options.token_env] : ["GH_TOKEN", "GITHUB_TOKEN"];
}

/** A variable is a secret if it is in a header, is the whole address, or has a secret's name. */
export function listActionSecrets(action: ActionConfig): string[] {
  const { url = "", headers } = action.request ?? {};
  return unique([
    ...listTokenVariables(action),
    ...listVariables([headers, findWholeExpression(url) && url]),
    ...listVariables([action.request, action.with]).filter(namesSecret),
  ]);
}
