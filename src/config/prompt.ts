import { checkTemplate } from "./checks/expressions.js";
import type { Reader } from "./reader.js";
import type { Node } from "./yaml/node.js";

function inlineText({ value, place }: Node, { problems }: Reader): string {
  const text = String(value);
  if (/^\S+\.(md|txt)$/i.test(text)) {
    problems.warning(place, "prompt-is-path", "the model is sent this path, not the file", `write { file: ${text} }`);
  }
  return text;
}

/** The system prompt as one template, and the files that it came from. */
export function readPrompt(tree: Node, inputs: string[] | undefined, reader: Reader): { text: string; files: string[] } {
  const files: string[] = [];
  const parts = (tree.get("system_prompt")?.items ?? []).map((part) => {
    const named = part.get("file");
    if (!named) return inlineText(part, reader);
    const source = reader.open(reader.resolveNodePath(named), named);
    if (!source) return "";
    files.push(source.file);
    checkTemplate(source.text, { source, start: 0, end: source.text.length }, { inputs }, ["system_prompt"], reader.problems);
    return source.text;
  });
  const joined = parts.map((part, index) => (index < parts.length - 1 ? part.trimEnd() : part));
  return { text: joined.filter(Boolean).join("\n\n"), files };
}
