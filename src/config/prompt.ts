import path from "node:path";
import type { ModelAgentConfig, PromptPart } from "./agent-config.js";
import { checkTemplate } from "./checks/expressions.js";
import type { CheckContext, Reader } from "./reader.js";
import { Node } from "./yaml/node.js";

/** This matches one word that starts as a path does, or ends as the name of a text file does. */
const FILE_NAME =
  /^((\.{0,2}|~)\/\S+\/\S+|(\.{1,2}|~)\/\S+|npm:\S+|\S+\.(mdx?|markdown|te?xt|prompt|rst|xml|ya?ml|j2|jinja2?|tmpl|hbs))$/i;

function inlineText({ text, place }: Node, { problems, where }: Reader): string {
  const name = text.trim().replace(/^(@|file:(\/\/)? ?)/, "");
  const namesFile = (): boolean => where.files.stat(path.resolve(path.dirname(place.source.file), name))?.isFolder === false;
  if (!/^https?:|[\n\0]/.test(name) && name.length < 256 && (FILE_NAME.test(name.replace(/\$\{\{.*?\}\}/g, "x")) || namesFile()))
    problems.error(place, "prompt-is-path", "the model would be sent this path, not the file", `write { file: ${name} }`);
  return text;
}

export function joinPromptParts(parts: PromptPart[]): string {
  const texts = parts.map(({ text }, index) => (index < parts.length - 1 ? text.trimEnd() : text));
  return texts.filter(Boolean).join("\n\n");
}

type PromptKeys = Pick<ModelAgentConfig, "system_prompt" | "prompt_parts">;

/** Returns the system prompt, and the files that it came from. */
export function readPrompt(tree: Node, inputs: string[] | undefined, reader: Reader): { keys: PromptKeys; files: string[] } {
  const files: string[] = [];
  function readText(part: Node): string {
    const [named, inline] = [part.get("file"), part.get("text")];
    if (!named) return inlineText(inline ?? part, reader);
    if (inline) reader.problems.error(inline, "invalid-value", 'a part cannot have both "file" and "text"', "make it two parts");
    const source = reader.open(reader.resolveNodePath(named), named);
    if (!source) return "";
    files.push(source.file);
    const whole = new Node(source.text, { source, start: 0, end: source.text.length });
    checkTemplate(whole, { inputs }, ["system_prompt"], reader.problems);
    return source.text;
  }
  const parts = tree.itemsAt("system_prompt").map((part) => ({ text: readText(part), if: part.get("if")?.text }));
  const keys = { system_prompt: joinPromptParts(parts), ...(parts.some((part) => part.if) && { prompt_parts: parts }) };
  return { keys, files };
}

export async function checkPromptConditions({ agent, tree, problems, trusts }: CheckContext): Promise<void> {
  const { describeInputs, TemplateChecker } = await import("./checks/template-checker.js");
  const inputs = describeInputs(trusts("inputs") ? agent.config.inputs : undefined);
  const checker = new TemplateChecker({ fields: { inputs } }, problems);
  for (const part of tree.itemsAt("system_prompt")) checker.checkBare(part.get("if"));
}
