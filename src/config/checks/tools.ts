import path from "node:path";
import { BUILTIN_TOOLS, FILESYSTEM } from "../../catalog/tools.js";
import { findExpressions } from "../../expressions/template.js";
import { relativePath } from "../../util/files.js";
import { quote } from "../../util/words.js";
import type { Problems } from "../diagnostic.js";
import { findNamedScripts, listScriptNodes } from "../named-scripts.js";
import type { CheckContext } from "../reader.js";
import type { Node } from "../yaml/node.js";
import { findInlineCode, findRemoteCode, QUOTE_FOR_SSH } from "./inline-code.js";

const READ_A_VARIABLE = 'write `run` as text, and read "$ODD_ARG_NAME" or "$ODD_INPUT_NAME" in it';
const PASS_AN_ARGUMENT = "pass the value as a further argument, as in [sh, -c, 'cat \"$1\"', sh, VALUE]";

function refuseExpressionsInCode(command: Node[], hint: string, problems: Problems): void {
  const remote = findRemoteCode(command);
  for (const code of [...remote, ...findInlineCode(command)].filter(({ text }) => findExpressions(text).length)) {
    const fix = remote.includes(code) ? `${hint}; ${QUOTE_FOR_SSH}` : hint;
    problems.error(code, "expression-in-shell", "what is filled in here would run as code", fix);
  }
}

function checkArgumentList(items: Node[], problems: Problems): void {
  refuseExpressionsInCode(items, READ_A_VARIABLE, problems);
  for (const item of findInlineCode(items).length ? [] : items.filter(({ text }) => /^\$\{?ODD_/.test(text))) {
    const hint = 'write `run` as text, as in: run: \'"$ODD_AGENT_DIR/tool.sh" "$ODD_ARG_PATH"\'';
    problems.error(item, "variable-in-list", "a list is run without a shell, so this variable stays as it is written", hint);
  }
}

function checkCommandTools(tree: Node, problems: Problems): void {
  const builtins: string[] = [...BUILTIN_TOOLS, FILESYSTEM];
  const taken = new Set(["submit", tree.get("skills", 0) && "skill", tree.get("agents", 0) && "delegate"]);
  for (const tool of tree.itemsAt("tools")) {
    const name = tool.get("name");
    if (!name) continue;
    // A rule names a built-in tool in any letter case, so no rule could name a command tool that is called `Shell`.
    if (taken.has(name.text) || builtins.includes(name.text.toLowerCase()))
      problems.error(name, "name-clash", `another tool is named ${quote(name.text)} too`, "give this one another name");
    taken.add(name.text);
    const run = tool.get("run")?.value;
    if (Array.isArray(run)) checkArgumentList(run, problems);
  }
}

/** A base's `$ODD_AGENT_DIR` is the folder of the agent that extends it, unlike the base's paths. */
function checkNamedScripts({ value, place }: Node, { agent, reader, problems }: CheckContext): void {
  for (const { isBesideFile, names } of typeof value === "string" ? findNamedScripts(value) : []) {
    const file = isBesideFile ? place.source.file : agent.file;
    const mayExist = (name: string): boolean =>
      /[$*?[{\\]/.test(name) || reader.where.files.stat(path.join(path.dirname(file), name)) !== undefined;
    if (!names[0] || names.some(mayExist)) continue;
    const message = `there is no ${quote(names[0])} beside ${relativePath(reader.where.cwd, file)}`;
    const hint = isBesideFile
      ? "$ODD_FILE_DIR is the folder of the file in which it is written; put the script there"
      : "$ODD_AGENT_DIR is the folder of the agent that runs, also in a base file; for the base's own, write $ODD_FILE_DIR";
    problems.warning(place, "missing-script", message, hint);
  }
}

export function checkTools(context: CheckContext): void {
  const { tree, problems, trusts } = context;
  // MCP servers and key commands are argument lists that take expressions too.
  for (const server of tree.valuesAt("mcp"))
    refuseExpressionsInCode([...server.itemsAt("command"), ...server.itemsAt("args")], PASS_AN_ARGUMENT, problems);
  for (const route of [tree, ...tree.itemsAt("fallback")])
    refuseExpressionsInCode(route.itemsAt("provider", "api_key_command"), PASS_AN_ARGUMENT, problems);
  checkCommandTools(tree, problems);
  if (trusts()) for (const script of listScriptNodes(tree)) checkNamedScripts(script, context);
}
