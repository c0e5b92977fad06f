import { ADVICE, asStrings, asToolList, Fields, type Importer, lookUp, toName } from "../draft.js";
import { toModelKeys } from "../models.js";
import { ALL_TOOLS, Rights, WRITING_TOOLS } from "../rights.js";
import { addServers, keepServerTools } from "../servers.js";
import { type Inputs, toTemplate, useInput } from "../templates.js";

/** Each key has the aliases, the flat names and the last parts of the grouped names, such as `edit/editFiles`, in lower case. */
const TOOLS = {
  "*": ALL_TOOLS,
  "execute shell bash powershell runcommands runinterminal run_in_terminal terminalcommand": ["shell"],
  "read view readfile read_file": ["read"],
  "edit editfiles multiedit": WRITING_TOOLS,
  "write create createfile create_file": ["write"],
  "replace_string_in_file insert_edit_into_file": ["edit"],
  search: ["list", "find", "search"],
  codebase: ["read", "find", "search"],
  "grep textsearch grep_search": ["search"],
  "glob filesearch file_search": ["find"],
  "listdirectory list_dir": ["list"],
  "web fetch webfetch web_fetch fetch_webpage": ["fetch"],
  "todo todos todowrite": ["todo"],
  "askquestions ask_user": ["question"],
  changes: ["changes"],
};
/** This matches the group in `edit/editFiles`, and the star in `edit/*`. */
const GROUPING = /^(execute|read|edit|search|web|vscode|runcommands)\/(?!\*)|(?<=^(execute|read|edit|search|web))\/\*$/;
const VARIABLE = /\$\{input:([\w-]+)(?::([^}]*))?\}/g;
const DISPLAY_KEYS =
  "argument-hint user-invocable user-invokable disable-model-invocation infer target metadata mode hidden license";

export const importCopilot: Importer = (source) => {
  const fields = new Fields(source.fields);
  const rights = new Rights(fields);
  addServers(rights, fields.open("mcp-servers"), source);

  const listed = fields.take("tools");
  const wanted: [string, string][] = [];
  for (const written of listed === undefined ? ["*"] : asToolList(listed)) {
    const [server = "", tool = "*"] = written.split(/\/(?=[^/]*$)/);
    const tools = lookUp(TOOLS, written.toLowerCase().replace(GROUPING, ""));
    if (written === "*") wanted.push(["*", "*"]);
    if (tools) rights.set(tools, "allow");
    else if (Object.hasOwn(rights.mcp, toName(server))) wanted.push([toName(server), tool]);
    else fields.loseTool("tools", written);
  }
  keepServerTools(rights, wanted, fields);
  if (source.fields.hooks) rights.askInsteadOf("hooks");

  const inputs: Inputs = {};
  const prompt = toTemplate(source.body, VARIABLE, ([, name = "", description]) => useInput(inputs, name, { description }));
  // Copilot knows an agent by its file's name, and only displays `name`.
  const title = fields.text("name");
  const keys = {
    description: fields.text("description") ?? title,
    // Copilot serves its models itself, under names that are not those of their providers.
    ...toModelKeys(fields, asStrings(fields.take("model")).join(", ")),
    agents_md: true,
    inputs,
    ...rights.toKeys(),
  };
  return [{ name: source.name, keys, prompt, losses: fields.loseRest({ [DISPLAY_KEYS]: ADVICE.display }) }];
};
