import { findExpressions, listVariables } from "../../expressions/template.js";
import { ANY, SCALAR, type ValueType } from "../../expressions/value-type.js";
import { checkAddress } from "../../net/send-json.js";
import type { Problems } from "../diagnostic.js";
import type { CheckContext } from "../reader.js";
import type { Node } from "../yaml/node.js";
import { TemplateChecker } from "./template-checker.js";

const RUN: ValueType = {
  fields: {
    ...{ id: SCALAR, agent: SCALAR, waitingFor: { item: ANY }, cost: SCALAR, url: SCALAR },
    status: { ...SCALAR, choices: ["waiting", "failed", "limit", "done", "interrupted"] },
    error: { fields: { kind: SCALAR, message: SCALAR } },
  },
};

/** Policies and redaction must know each variable without running the file, so one can only be read by its plain name. */
const describeVariables = (entry: Node): ValueType => ({
  fields: Object.fromEntries(listVariables(entry.toJS()).map((name) => [name, SCALAR])),
  explainMissing: (name) => ({
    code: "unknown-expression",
    message: "a variable must be the whole expression",
    hint: `write \${{ env.${name} }}`,
  }),
});

function checkUrl(url: Node, problems: Problems): void {
  const expressions = findExpressions(url.text);
  const other = expressions.find(({ scope }) => scope !== "env");
  if (other) problems.error(url, "misplaced-expression", `${other.text} is not allowed in an address`, "only env.NAME is");
  const wrong = url.value && !expressions.length && checkAddress(url.text);
  if (wrong) problems.error(url, "invalid-value", `this address ${wrong}`, "write it as in https://example.com/path");
}

export function checkNotify({ tree, problems }: CheckContext): void {
  for (const entry of tree.itemsAt("notify")) {
    for (const url of entry.itemsAt("url")) checkUrl(url, problems);
    const checker = new TemplateChecker({ fields: { text: SCALAR, run: RUN, env: describeVariables(entry) } }, problems);
    for (const key of ["headers", "json"]) checker.checkTexts(entry.get(key));
  }
}
