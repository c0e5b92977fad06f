import type { Problems } from "../diagnostic.js";
import { findKeys, holdsSecret, isRandom } from "../secrets/secret-patterns.js";
import type { Node } from "../yaml/node.js";

const HINT = "revoke it; then put the new one in a variable, and name that in provider.api_key_env or as ${{ env.NAME }}";

const isVariable = (text: string): boolean => text.includes("${{") || /^(\$\{?\w+\}?|[A-Z_][A-Z0-9_]*)$/.test(text);

/** Whether the value of `api_key`, `api_key_env` or the like is a key, and not the name of a variable. */
function isKeyField(name: string, text: string): boolean {
  if (!/^(api[_-]?)?(key|token)(_?env)?$/i.test(name) || isVariable(text)) return false;
  if (!/env$/i.test(name)) return text.length >= 8;
  return isRandom(text) || (text.length >= 12 && !/^[A-Za-z_]\w*$/.test(text));
}

const isSecretEntry = (name: string, text: string): boolean =>
  holdsSecret(name) && isRandom(text) && !/\$\{\{|^[~.]*\//.test(text);

/** Reports each pasted key once, and takes it out of the tree so that nothing else quotes it. */
export function removePastedKeys(tree: Node, problems: Problems): void {
  const { source } = tree.place;
  const report = (start: number, key: string): void =>
    problems.error({ source, start, end: start + key.length }, "pasted-key", "a key is pasted into the file", HINT);
  const removeFrom = (holder: Node | undefined, isKey: (name: string, text: string) => boolean): void => {
    const pasted = holder?.entries.filter(([name, node]) => isKey(name, node.written ?? "")).map(([, node]) => node) ?? [];
    for (const { place, written = "" } of pasted) {
      const key = findKeys(written)[0]?.[0] ?? written.replace(/^(Bearer|Basic) /, "");
      problems.redact(key);
      report(Math.max(place.start, source.text.indexOf(key, place.start)), key);
    }
    if (pasted.length) holder?.remove(new Set(pasted));
  };

  for (const match of findKeys(source.text)) report(match.index, match[0]);
  const [routes, actions] = [[tree, ...tree.itemsAt("fallback")], tree.valuesAt("actions")];
  for (const route of routes)
    for (const holder of [route, route.get("provider"), route.get("model")]) removeFrom(holder, isKeyField);
  for (const action of actions) removeFrom(action.get("with"), isKeyField);
  const requests = [...routes.map((route) => route.get("provider")), ...actions.map((action) => action.get("request"))];
  for (const holder of [...requests, ...tree.itemsAt("notify"), ...tree.valuesAt("mcp")])
    for (const key of ["headers", "query", "env", "auth"]) removeFrom(holder?.get(key), isSecretEntry);
}
