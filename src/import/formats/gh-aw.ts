import { isObject, type JsonObject } from "../../util/json.js";
import { ADVICE, asObject, asString, asStrings, Fields, type Importer } from "../draft.js";
import { findRoute, toModelKeys } from "../models.js";
import { READING_TOOLS, Rights, WRITING_TOOLS } from "../rights.js";
import { addServers } from "../servers.js";
import { type Inputs, toTemplate, useInput } from "../templates.js";

interface SafeOutput {
  use: string;
  /** The keys of `with`, by gh-aw's names for them. */
  options?: Record<string, string>;
  needsNumber?: boolean;
}

const REVIEW = { use: "github/review", needsNumber: true };
const NEW_ITEM = { labels: "labels", "title-prefix": "title_prefix" };
const SAFE_OUTPUTS: Record<string, SafeOutput> = {
  "add-comment": { use: "github/comment", needsNumber: true },
  "add-labels": { use: "github/labels", options: { allowed: "allowed" }, needsNumber: true },
  "create-issue": { use: "github/issue", options: NEW_ITEM },
  "create-pull-request": { use: "github/pull-request", options: { ...NEW_ITEM, draft: "draft", "base-branch": "base" } },
  "submit-pull-request-review": REVIEW,
  "create-pull-request-review-comment": REVIEW,
};
/** These settings of a safe output limit it. */
const BOUNDS = /^(allowed-(?!labels)|blocked|required-|excluded-|max|staged)/;
/** These are the commands that `bash:` allows when it lists none. */
const DEFAULT_COMMANDS = ["echo", "printf", "ls", "pwd", "cat", "head", "tail", "grep", "wc", "sort", "uniq", "date", "yq"];
const ENGINES: Record<string, string> = { claude: "anthropic", codex: "openai", gemini: "gemini" };
const EXPRESSION = /\$\{\{\s*(.*?)\s*\}\}/g;

const IN_THE_JOB = "this belongs to the GitHub job that runs odd; `odd init NAME --template triage` writes such a job";
const KEY_ADVICE = {
  "on if permissions concurrency roles bots runs-on checkout steps post-steps pre-agent-steps jobs env runtimes": IN_THE_JOB,
  "name emoji labels source tracker-id metadata strict": ADVICE.display,
  imports: "copy the text of these files into the prompt, and their tools into this file",
  sandbox: "odd has its own sandbox, so nothing needs to be done",
};
const OUTPUT_ADVICE = {
  "messages noop missing-tool missing-data report-failure-as-issue report-incomplete": "to hear how a run ended, use `notify`",
  "mentions allowed-domains allowed-github-references":
    "odd makes all mentions and links inert; see an action's `mentions` and `links`",
  "threat-detection": "odd has no second model that reviews an action; to have a person do so, list it in `permissions.ask`",
  "github-token github-app": "name the variable of the token in each action's `with.token_env`",
};
const PROTECTED_FILES = "gh-aw guards files such as manifests, so the action asks a person; or list them in `sandbox.protect`";
const NO_GITHUB = "the agent cannot read from GitHub; pass what it needs as inputs, or add GitHub's server under `mcp`";

/** Returns the input for an expression such as `github.event.issue.number || inputs.number`. A secret never becomes one. */
function referToInput(expression: string, workflow: Fields, inputs: Inputs, declared: JsonObject): string | undefined {
  const [path] = /^(github|inputs|steps|needs|env|vars)(\.[\w-]+)+(?=\s*(\|\||$))/.exec(expression) ?? [];
  if (!path || /\bsecrets\.|\btoken$/i.test(expression)) {
    workflow.lose("prompt", `\${{ ${expression} }} stays as text; replace it with an input`);
    return undefined;
  }
  const name = path.replace(/^(github\.(event\.)?)?(inputs\.)?|^(steps|needs|env|vars)\.|(?<=\.)outputs\./g, "");
  const input = /\binputs\./.test(path) ? asObject(declared[name]) : { required: true };
  const { description = path, required } = input;
  if (path.endsWith(".number") && required) return useInput(inputs, name, { type: "integer", description });
  return useInput(inputs, name, { description, default: asString(input.default) ?? (required ? undefined : "") });
}

function convertText(text: string, workflow: Fields, inputs: Inputs, declared: JsonObject = {}): string {
  return toTemplate(text, EXPRESSION, ([, expression = ""]) => referToInput(expression, workflow, inputs, declared));
}

/** gh-aw lets an agent that opens pull requests edit files, unless `edit` is turned off. */
function convertTools(tools: Fields, rights: Rights, opensPullRequests: boolean): void {
  // A key with no value, which gives null, is on.
  const isOn = (value: unknown = false): boolean => value !== false;
  const [edit = opensPullRequests, bash = false] = [tools.take("edit"), tools.take("bash")];
  rights.set(READING_TOOLS, "allow");
  if (isOn(edit)) rights.set(WRITING_TOOLS, "allow");
  if (isOn(tools.take("web-fetch"))) rights.set(["fetch"], "allow");
  const commands = bash === true ? ["*"] : asStrings(isOn(bash) ? (bash ?? DEFAULT_COMMANDS) : []);
  // A program's name allows any arguments, and a longer command only itself.
  for (const command of commands) rights.set(["shell"], "allow", /[\s*]/.test(command) ? command : `${command} *`);
  tools.loseRest({ github: NO_GITHUB }, ADVICE.tool);
}

function convertNetwork(workflow: Fields, rights: Rights): void {
  const network = workflow.take("network");
  const { allowed = isObject(network) ? [] : network, blocked, firewall } = asObject(network);
  if (asStrings(blocked).length || asObject(firewall)["allow-urls"])
    return void workflow.lose("network", "odd cannot block a part of what it allows; list the hosts in `sandbox.network`");
  for (const entry of asStrings(allowed)) {
    const [, scheme, host] = /^(?:(https?):\/\/)?((?:\*\.)?[\w-]+(?:\.[\w-]+)+)\/?$/.exec(entry) ?? [];
    if (host) rights.hosts.push(scheme ? `${host}:${scheme === "https" ? 443 : 80}` : host);
    else workflow.lose(`network.${entry}`, "odd has no named groups of hosts; list those that are needed in `sandbox.network`");
  }
}

function convertTarget(output: Fields, inputs: Inputs): number | string {
  const target = output.text("target") ?? "triggering";
  if (/^\d+$/.test(target)) return Number(target);
  if (target !== "triggering") output.lose("target", "the action goes to the one item that its input names");
  const known = ["issue_number", "pull_request_number"].find((name) => inputs[name]?.type === "integer");
  return useInput(inputs, known ?? "item_number", { type: "integer", description: "The number of the issue or pull request" });
}

/** Each action has the name of gh-aw's tool, which the prompt may mention. */
function convertSafeOutputs(workflow: Fields, inputs: Inputs, rights: Rights): Record<string, JsonObject> {
  const outputs = workflow.open("safe-outputs");
  const isStaged = outputs.take("staged") === true;
  const actions: Record<string, JsonObject> = {};
  for (const [key, { use, options = {}, needsNumber }] of Object.entries(SAFE_OUTPUTS)) {
    const written = outputs.take(key);
    if (written === undefined || written === false) continue;
    const output = outputs.open(key, written);
    const given = Object.fromEntries(Object.entries(options).map(([from, to]) => [to, output.take(from)]));
    const labels = asStrings(given.allowed).filter((label) => !label.includes("*"));
    if (labels.length < asStrings(given.allowed).length) output.lose("allowed", "a label with `*` is left out; list each label");
    if (use === "github/labels" && !labels.length) {
      outputs.lose(key, "odd needs the labels to be listed; add an action with `use: github/labels` and `with.allowed`");
      continue;
    }
    // For labels and review comments, gh-aw counts the items and odd the calls, so their `max` is a limit that odd lacks.
    const countsItems = use === "github/labels" || key.endsWith("review-comment");
    const max = countsItems ? undefined : output.take("max");
    if (use === "github/labels" && labels.length <= Number(asObject(written).max)) output.take("max");
    const number = needsNumber && convertTarget(output, inputs);
    const repo = convertText(output.text("target-repo") ?? "", workflow, inputs) || undefined;
    // One review holds all of its comments, so two safe outputs may share an action.
    const name = Object.keys(actions).find((each) => actions[each]?.use === use) ?? key.replaceAll("-", "_");
    actions[name] ??= { use, with: { number, repo, ...given, allowed: labels }, max };
    const guardsFiles = use === "github/pull-request" && output.take("protected-files") !== "allowed";
    if (guardsFiles) output.lose("protected-files", PROTECTED_FILES);
    if (output.loseBounds(BOUNDS) || guardsFiles || isStaged) rights.others.ask.push(name);
    output.loseRest();
  }
  outputs.loseRest(OUTPUT_ADVICE, "odd has no such action; write one under `actions`, with a `request` to GitHub's API");
  return actions;
}

export const importGhAw: Importer = (source) => {
  const workflow = new Fields(source.fields);
  const inputs: Inputs = {};
  const declared = asObject(asObject(asObject(source.fields.on).workflow_dispatch).inputs);
  const prompt = convertText(source.body, workflow, inputs, declared);
  if (/\{\{#\w/.test(source.body))
    workflow.lose("prompt", "`{{#if}}` and `{{#import}}` stay as text; use the parts of `system_prompt`");

  const rights = new Rights(workflow);
  const actions = convertSafeOutputs(workflow, inputs, rights);
  convertTools(workflow.open("tools"), rights, "create_pull_request" in actions);
  convertNetwork(workflow, rights);
  addServers(rights, workflow.open("mcp-servers"), source);

  const written = workflow.take("engine");
  const engine = workflow.open("engine", isObject(written) ? written : { id: written });
  const [id = "", model = workflow.text("model")] = [engine.text("id"), engine.text("model")];
  const minutes = workflow.text("timeout-minutes", "timeout_minutes");
  const keys = {
    description: workflow.text("description")?.trim(),
    ...toModelKeys(workflow, model, findRoute(ENGINES[id], model?.match(/^[\w.-]*\d[\w.-]*$/)?.[0])),
    task: "Do the job that your instructions describe.",
    inputs,
    ...rights.toKeys(),
    actions,
    limits: { turns: engine.take("max-turns") ?? workflow.take("max-turns"), time: minutes && `${minutes}m` },
  };
  engine.loseRest();
  return [{ name: source.name, keys, prompt, losses: workflow.loseRest(KEY_ADVICE) }];
};
