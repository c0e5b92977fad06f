/** A `${{ … }}` in a text. Where it is none that odd knows, it has no `scope`. */
export interface Expression {
  text: string;
  index: number;
  scope?: string;
  name: string;
  fallback?: string;
}

const OPEN = "${{";
const FORM = /\$\{\{\s*(\w+)\.([\w-]+)\s*(?:\|\|\s*(?:'((?:[^']|'')*)'|"([^"]*)")\s*)?\}\}/y;

/** A text as literal pieces and expressions. `$${{` is a literal `${{`. */
function split(template: string): (string | Expression)[] {
  const parts: (string | Expression)[] = [];
  let from = 0;
  for (let index = template.indexOf(OPEN); index >= 0; index = template.indexOf(OPEN, from)) {
    if (index > from && template[index - 1] === "$") {
      parts.push(template.slice(from, index - 1), OPEN);
      from = index + OPEN.length;
      continue;
    }
    FORM.lastIndex = index;
    const [known, scope, name = "", single, double] = FORM.exec(template) ?? [];
    const text = known ?? /^\$\{\{[^$\n]*?\}\}/.exec(template.slice(index, index + 200))?.[0] ?? OPEN;
    parts.push(template.slice(from, index), { text, index, scope, name, fallback: single?.replaceAll("''", "'") ?? double });
    from = index + text.length;
  }
  return [...parts, template.slice(from)];
}

export function findExpressions(template: string): Expression[] {
  return template.includes(OPEN) ? split(template).filter((part) => typeof part !== "string") : [];
}

/** One pass: what is filled in is never read again, so a value cannot become an expression. */
export function fill(template: string, lookUp: (expression: Expression) => string): string {
  return split(template)
    .map((part) => (typeof part === "string" ? part : lookUp(part)))
    .join("");
}

/** A template that fills in to exactly this text. */
export const asLiteral = (text: string): string => text.replaceAll(OPEN, () => `$${OPEN}`);

/** How an input or an argument reads inside a text or a variable. */
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

/** `ODD_INPUT_` or `ODD_ARG_`, then the name in capitals. */
export const toVariableName = (kind: "INPUT" | "ARG", name: string): string =>
  `ODD_${kind}_${name.toUpperCase().replace(/\W/g, "_")}`;

/** Linux takes no longer argument or variable. */
export const MAX_VARIABLE = 120_000;

/** Inputs or arguments as the variables of a command. One that a variable cannot hold is left out. */
export function toVariables(kind: "INPUT" | "ARG", values: object, maxBytes = MAX_VARIABLE): Record<string, string> {
  const entries = Object.entries(values).map(([name, value]) => [toVariableName(kind, name), asText(value ?? "")] as const);
  return Object.fromEntries(entries.filter(([, text]) => Buffer.byteLength(text) <= maxBytes && !text.includes("\0")));
}
