import { Composer, type CST, type Document, Lexer, Parser, type YAMLError } from "yaml";
import type { Problems, Source } from "../diagnostic.js";

export const MAX_NESTING = 64;
export const TOO_DEEP = `this is nested more than ${MAX_NESTING} levels deep`;
const UNQUOTED_EXPRESSION = "an expression inside [ ] or { } is not quoted";

function explain(error: YAMLError, line: string): [message: string, hint: string] {
  if (error.code === "TAB_AS_INDENT") return ["a tab is used to indent", "YAML indents with spaces: replace the tab"];
  if (line.startsWith("```")) return ["the file contains a Markdown code fence", "take out the lines of backticks"];
  if (/^\s*[\w-]+:\u00a0/.test(line)) return ["a no-break space follows the key", "type a plain space in its place"];
  if (/^(<{7}|={7}|>{7})/.test(line)) return ["a merge conflict is not resolved", "keep one side, and take the markers out"];
  if (/^\s*[\w-]+[:：](?! )\S/.test(line)) return ["the key is not followed by a colon and a space", 'write "key: value"'];
  if (/(^\s*-\s+|[[,]\s*|:\s+)[*!@`%]/.test(line)) return [error.message, "quote a value that starts with *, !, @, ` or %"];
  if (error.code === "BLOCK_AS_IMPLICIT_KEY")
    return ['a value holds ": ", or the next line is indented too far', "quote the value, or line the keys up"];
  if (error.code === "BAD_DQ_ESCAPE") return [error.message, "use single quotes, in which a backslash is plain text"];
  if (error.code === "MISSING_CHAR") return [error.message, "look for an open quote or bracket, or a missing `: ` or `- `"];
  return [error.message, "check the indentation and the quotes here and on the line above"];
}

/** Parses one YAML document, or reports why it cannot be. Repeated keys are left to the caller. */
export function parseYaml(source: Source, problems: Problems): Document.Parsed | undefined {
  const { text } = source;
  const report = (start: number, end: number, message: string, hint: string): undefined =>
    problems.error({ source, start, end }, "syntax", message, hint);

  // Tokens are fed one by one, to stop before the nesting can overflow the stack in later steps.
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (parser.stack.length > MAX_NESTING + 2) return report(parser.offset, parser.offset, TOO_DEEP, "flatten it");
  }
  const composer = new Composer({ uniqueKeys: false, schema: "core", merge: false });
  const [document, ...more] = composer.compose([...tokens, ...parser.end()], true, text.length);

  const second = more.find(({ contents }) => contents && contents.range[1] > contents.range[0]);
  if (second)
    return report(second.range[0], second.range[0] + 3, "the file holds a second document", "give each one a file of its own");
  // Errors after the first are mostly false, so only the first is reported. Tab errors are always real.
  const errors = document?.errors ?? [];
  const tabs = errors.filter(({ code }) => code === "TAB_AS_INDENT");
  for (const error of tabs.length ? tabs : errors.slice(0, 1)) {
    const [start, end] = error.pos;
    const [line = ""] = text.slice(text.lastIndexOf("\n", start - 1) + 1, start + 200).split("\n");
    const [expression] = /^\$\{\{[^\n]*?\}\}/.exec(text.slice(start - 1, start + 200)) ?? [];
    if (expression)
      report(start - 1, start - 1 + expression.length, UNQUOTED_EXPRESSION, `quote the whole value: "${expression}"`);
    else report(start, end, ...explain(error, line.slice(-400)));
  }
  return errors.length ? undefined : document;
}
