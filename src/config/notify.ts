// The notifications of an agent file, and the secrets in them.
import { namesSecret } from "../core/redact.js";
import { fill, listVariables } from "../expressions/template.js";
import type { NotifyConfig } from "./agent-config.js";
import type { Variables } from "./variables.js";

/** A variable that is not set counts as empty. */
export const fillAddress = (url: string, variables: Variables): string =>
  fill(url, ({ name, fallback }) => variables.get(name) ?? fallback ?? "").trim();

/** A variable is a secret if it is in a header, is in the address after the host, or has a secret's name. */
export function listNotifySecrets({ url, headers, json }: NotifyConfig): string[] {
  const path = url.replace(/^(\w+:\/\/)?[^/]*/, "");
  return [...listVariables([headers, path]), ...listVariables([url, json]).filter(namesSecret)];
}
