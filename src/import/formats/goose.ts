import { toVariableName } from "../../util/environment.js";
import type { JsonObject } from "../../util/json.js";
import { ADVICE, asList, asObject, asString, asStrings, Fields, type Importer, lookUp, type Source } from "../draft.js";
import { findRoute, toModelKeys } from "../models.js";
import { READING_TOOLS, Rights, WRITING_TOOLS } from "../rights.js";
import { addServer } from "../servers.js";
import { type Inputs, toTemplate, useInput } from "../templates.js";

/** The tools of the `developer` extension. */
const DEVELOPER_TOOLS: Record<string, string[]> = {
  shell: ["shell"],
  text_editor: [...READING_TOOLS, ...WRITING_TOOLS],
  write: ["write"],
  edit: ["edit"],
  tree: ["list"],
};
/** goose writes every default as text. The other types of parameter are texts in odd too. */
const CONVERTERS = { number: Number, boolean: (text: string) => text.toLowerCase() === "true" };
const JINJA = /\{\{-?\s*([A-Za-z_]\w*)\s*(\|[^}]*?)?-?\}\}|\{\{.*?\}\}|\{%.*?%\}/g;

const KEY_ADVICE = { "version author activities id tags owner source": ADVICE.display, context: "add this text to the prompt" };

function declareParameter(parameter: Fields, inputs: Inputs): void {
  const [key = "", type = "string"] = [parameter.text("key", "name"), parameter.text("input_type", "type")];
  const convert = lookUp<(text: string) => unknown>(CONVERTERS, type);
  const options = asStrings(parameter.take("options"));
  const isOptional = parameter.text("requirement") === "optional";
  const text = parameter.text("default") ?? (isOptional ? "" : undefined);
  const hasDefault = text !== undefined && (text !== "" || (type !== "number" && !options.length));
  const about = parameter.text("description");
  // goose puts the text of a file into the prompt, and so does `--input NAME=@FILE`.
  const description = type === "file" ? `${about ?? ""} Give a file's text with --input ${key}=@FILE.`.trim() : about;
  const fallback = hasDefault ? (convert ?? String)(text) : undefined;
  useInput(inputs, key, { type: convert ? type : "string", description, default: fallback, enum: options });
  // Some recipes write a parameter's name and type under both spellings.
  for (const alias of ["name", "type"]) parameter.take(alias);
  parameter.loseRest();
}

function addExtension(written: JsonObject, recipe: Fields, rights: Rights, source: Source): void {
  const name = asString(written.name) ?? "server";
  const available = asStrings(written.available_tools);
  if (written.cmd || written.uri) {
    const { name: _name, display_name: _title, description: _description, bundled: _bundled, timeout, ...server } = written;
    addServer(rights, name, recipe.open(`extensions.${name}`, server), source, { timeout });
  } else if (name.toLowerCase() === "developer") {
    for (const [tool, tools] of Object.entries(DEVELOPER_TOOLS))
      if (!available.length || available.includes(tool)) rights.set(tools, "allow");
  } else if (name === "todo") rights.set(["todo"], "allow");
  else recipe.loseTool("extensions", name);
}

function convertRetry(retry: Fields, inputs: Inputs): JsonObject {
  // A script gets an input as a variable, so that its value cannot become code.
  const toScript = (text: string): string =>
    text.replace(JINJA, (whole, name?: string) =>
      name && useInput(inputs, name) ? `\${${toVariableName("INPUT", name)}}` : whole,
    );
  const timeout = retry.take("timeout_seconds") ?? undefined;
  const commands = asList(retry.take("checks")).flatMap((check) => asString(asObject(check).command) ?? []);
  const retries = retry.take("max_retries");
  retry.loseRest({ on_failure: "odd tells the model what a failed check printed, and runs nothing between two attempts" });
  const checks = commands.map(toScript).map((run) => (timeout ? { run, timeout } : run));
  return { checks, attempts: typeof retries === "number" ? retries + 1 : undefined };
}

export const importGoose: Importer = (source) => {
  // The desktop app puts the recipe under a key.
  const outer = new Fields(source.fields);
  const recipe = source.fields.recipe ? outer.open("recipe") : outer;
  const inputs: Inputs = {};
  for (const [index, parameter] of asList(recipe.take("parameters")).entries())
    declareParameter(recipe.open(`parameters.${index}`, parameter), inputs);

  const convertText = (...keys: string[]): string =>
    toTemplate(recipe.text(...keys) ?? "", JINJA, ([, name, filter]) => {
      if (!name || filter)
        recipe.lose(keys[0] ?? "", "odd fills in inputs but runs no Jinja; rewrite its conditions, loops and filters");
      return name && useInput(inputs, name);
    });
  const [prompt, task] = [convertText("instructions", "instruction"), convertText("prompt")];
  if (!prompt && !task) throw new Error("it has neither `instructions` nor a `prompt`");

  const rights = new Rights(recipe);
  const extensions = recipe.take("extensions");
  if (!extensions) recipe.lose("extensions", "goose used those of its own settings; list what the agent needs in `tools`");
  for (const extension of asList(extensions)) addExtension(asObject(extension), recipe, rights, source);
  const settings = recipe.open("settings");
  const [provider, model] = [settings.text("goose_provider"), settings.text("goose_model")];
  const { checks, attempts } = convertRetry(recipe.open("retry"), inputs);
  const [title, description] = [recipe.text("title"), recipe.text("description")];
  const keys = {
    description: description ?? title,
    ...toModelKeys(settings, model, findRoute(provider, model), { temperature: settings.take("temperature") }),
    task: task || undefined,
    inputs,
    ...rights.toKeys(),
    output: asObject(recipe.take("response")).json_schema,
    checks,
    limits: { turns: settings.take("max_turns"), attempts },
  };
  settings.loseRest();
  recipe.loseRest(KEY_ADVICE);
  const name = source.name === "recipe" ? (title ?? source.name) : source.name;
  return [{ name, keys, prompt, losses: outer.loseRest({}, ADVICE.display) }];
};
