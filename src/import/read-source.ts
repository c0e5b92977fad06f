import path from "node:path";
import { type LoadContext, readText } from "../config/files.js";
import { parseFields, readFrontMatter } from "../config/front-matter.js";
import { findKeys } from "../config/secrets/secret-patterns.js";
import { relativePath } from "../util/files.js";
import { isDeeperThan, mapStrings } from "../util/json.js";
import type { Source } from "./draft.js";

const MAX_DEPTH = 50;
/** This stands in for `{{` while YAML is parsed, which would take an unquoted `{{ x }}` for a mapping. */
const BRACES = "\uE000";

/** VS Code allows comments in JSON. What is left is YAML, which allows a comma at the end too. */
const removeComments = (json: string): string => json.replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g, "$1");

/** goose renders a recipe before it parses it, so Jinja may stand at the left edge inside an indented text. */
function indentStatements(yaml: string): string {
  let indent = "";
  const lines = yaml.split("\n").map((line) => {
    if (/^\{[%{]/.test(line)) return indent + line;
    if (line.trim()) indent = /^ */.exec(line)?.[0] ?? "";
    return line;
  });
  return lines.join("\n");
}

function parse(file: string, text: string): Pick<Source, "fields" | "body"> {
  if (/\.md$/i.test(file)) {
    const { fields, body, errorAt } = readFrontMatter(text, "core");
    // Such front matter is read key by key. A mapping that has become text would lose its limits.
    const isBroken = (value: unknown): boolean => typeof value === "string" && /\n[ \t]+\S.*:/.test(value);
    const broken = Object.keys(fields).find((key) => errorAt !== undefined && key !== "description" && isBroken(fields[key]));
    if (broken) throw new Error(`\`${broken}\` in its front matter is not valid YAML`);
    return { fields, body: body.replace(/^\n+/, "") };
  }
  const yaml = /\.jsonc?$/i.test(file) ? removeComments(text) : indentStatements(text).replace(/(?<=[:-] )\{\{/g, BRACES);
  const parsed = parseFields(yaml, "core");
  if ("fields" in parsed) return { fields: parsed.fields, body: "" };
  throw new Error(`line ${yaml.slice(0, parsed.errorAt).split("\n").length} is not valid YAML or JSON, or it is no mapping`);
}

/** `out` is the folder of the new files. */
export function readSource(file: string, out: string, { files, cwd }: LoadContext): Source {
  const read = readText(files, file);
  if ("problem" in read) throw new Error(read.problem);
  const name = path.basename(file).replace(/(\.(agent|chatmode))?\.\w+$/i, "");
  const { fields, body } = parse(file, read.text);
  if (isDeeperThan(fields, MAX_DEPTH)) throw new Error("it is nested too deeply, or refers to itself");
  const projectPath = relativePath(out, cwd);
  return { name, fields: mapStrings(fields, (value) => value.replaceAll(BRACES, "{{")), body, projectPath };
}

/** Takes out what looks like a provider's key or a GitHub token, wherever it stands. */
export function removeKeys(text: string): string {
  return findKeys(text).reduce((rest, [key]) => rest.replaceAll(key, "[redacted]"), text);
}
