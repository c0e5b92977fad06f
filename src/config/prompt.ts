import type { PromptPart } from "./agent-config.js";
import { checkTemplate } from "./checks/expressions.js";
import type { CheckContext } from "./checks/subject.js";
import type { Reader } from "./reader.js";
import type { Node } from "./yaml/node.js";

function inlineText({ value, place }: Node, { problems }: Reader): string {
  const text = String(value);
  if (/^\S+\.(md|txt)$/i.test(text)) {
    problems.warning(place, "prompt-is-path", "the model is sent this path, not the file", `write { file: ${text} }`);
  }
  return text;
}

export function joinPromptParts(parts: PromptPart[]): string {
  const texts = parts.map(({ text }, index) => (index < parts.length - 1 ? text.trimEnd() : text));
  return texts.filter(Boolean).join("\n\n");
}

/** The system prompt as one template, the files that it came from, and its parts if any of them has a condition. */
export function readPrompt(
  tree: Node,
  inputs: string[] | undefined,
  reader: Reader,
): { text: string; files: string[]; parts?: PromptPart[] } {
  const files: string[] = [];
  function readText(part: Node): string {
    const [named, inline] = [part.get("file"), part.get("text")];
    if (!named) return inlineText(inline ?? part, reader);
    if (inline)
      reader.problems.error(inline.place, "invalid-value", 'a part cannot have both "file" and "text"', "make it two parts");
    const source = reader.open(reader.resolveNodePath(named), named);
    if (!source) return "";
    files.push(source.file);
    checkTemplate(source.text, { source, start: 0, end: source.text.length }, { inputs }, ["system_prompt"], reader.problems);
    return source.text;
  }
  const nodes = tree.get("system_prompt")?.items ?? [];
  const parts = nodes.map((part) => ({ text: readText(part), if: part.get("if")?.value as string | undefined }));
  return { text: joinPromptParts(parts), files, parts: parts.some((part) => part.if) ? parts : undefined };
}

export async function checkPromptConditions({ agent, tree, reader, trusts }: CheckContext): Promise<void> {
  const { describeInputs, TemplateChecker } = await import("./checks/template-checker.js");
  const inputs = describeInputs(trusts("inputs") ? agent.config.inputs : undefined);
  const checker = new TemplateChecker({ fields: { inputs } }, reader.problems);
  for (const part of tree.get("system_prompt")?.items ?? []) checker.checkBare(part.get("if"));
}
