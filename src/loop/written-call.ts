// Recognizes a tool call that a model wrote as text, as happens when its server does not parse the model's format.
import { firstLine } from "../util/plain-text.js";
import { escapeRegExp } from "../util/wildcard.js";

/** These match a name followed by arguments, in JSON or as Python prints it. A definition has a schema there, and is no call. */
const JSON_CALL = [
  /"(?:name|tool|tool_name|function|action|recipient_name)"\s*:\s*"(?:functions\.)?NAME"\s*,\s*/,
  /(?:"(?:id|call_id|type)"\s*:\s*"[\w-]*"\s*,\s*)*/,
  /"(?:arguments|parameters|params|args|input|tool_input|action_input)"\s*:\s*(?:"\{|\{(?!\s*"type"\s*:\s*"object"))/,
].map(({ source }) => source);

/** The formats of common model families. `NAME` stands for the name of a tool. */
const FORMATS = [
  /<(?:function|tool|tool_call)=["']?(?:functions\.)?NAME["']?\s*[>{]/,
  /<(?:[\w-]+:|｜DSML｜)?(?:invoke|function|tool|tool_call|tool_use)\s+name=["']NAME["']/,
  /<(?:tool_call|tool_use|tool_name|tool_code)>\s*(?:<name>)?NAME\b/,
  /^[ \t]*<NAME>\s*<\w+>/,
  /\[TOOL_CALLS\]\s*NAME\b/,
  /(?:to=|<\|tool_call_begin\|>\s*)functions\.NAME\b/,
  /<｜tool▁(?:sep|call▁begin)｜>NAME\b/,
  /<(?:\|tool_call|start_function_call)>\s*call:NAME\b/,
  /<\|(?:tool_call_start|python_tag|python_start)\|>\s*\[?NAME[(.]/,
  /<tool_call>\s*\{\s*"name"\s*:\s*"NAME"/,
  /^[ \t]*Action: *NAME\s+Action Input:/,
  /^[ \t]*\[(?:Calling tool|Tool call):? *NAME\b/,
  /\{\s*"arguments"\s*:\s*\{[\s\S]{0,2000}\}\s*,\s*"name"\s*:\s*"NAME"/,
  /^[ \t]*(?:\[|print\()?(?:functions\.|default_api\.)?NAME\(\s*(?:\w+\s*=|\{\s*").*(?:\n[ \t].*){0,200}\n?\)\]?\s*$(?![\s\S])/,
]
  .map(({ source }) => source)
  .concat(JSON_CALL.join("").replaceAll('"', `["']`));

/** A call in inline code, or in a code block that prose follows, is an example. */
function removeExamples(text: string): string {
  const parts = text.split(/^[ \t]*```.*$/m);
  const lastBlock = parts.length > 1 && !parts.at(-1)?.trim() ? parts.length - 2 : parts.length - 1;
  return parts
    .filter((_, index) => index % 2 === 0 || index === lastBlock)
    .join("")
    .replace(/`[^`\n]+`/g, "");
}

/** Whether words come before the call on its line, and the line goes on after it. */
function isInSentence({ input, index }: RegExpExecArray): boolean {
  const before = input.slice(input.lastIndexOf("\n", index) + 1, index);
  return /\p{L} \p{L}/u.test(before) && /[\p{L}.!?]$/u.test(firstLine(input.slice(index)).trimEnd());
}

/** Finds the first tool that the text tries to call, if any. `isInSentence` is true only if it holds for every call in the text. */
export function findWrittenCall(text: string, toolNames: string[]): { tool: string; isInSentence: boolean } | undefined {
  const mentioned = toolNames.filter((name) => text.includes(name));
  const prose = mentioned.length ? removeExamples(text) : "";
  const calls = mentioned.flatMap((tool) => {
    const patterns = FORMATS.map((format) => new RegExp(format.replace("NAME", escapeRegExp(tool)), "gm"));
    return patterns.flatMap((pattern) => [...prose.matchAll(pattern)]).map((match) => ({ tool, match }));
  });
  return calls[0] && { tool: calls[0].tool, isInSentence: calls.every(({ match }) => isInSentence(match)) };
}
