import type { CompleterResult } from "node:readline";
import { findVendor } from "../../catalog/vendors.js";
import type { Skill } from "../../core/skill.js";
import { allowsEntry } from "../../net/hosts.js";
import { completeMention } from "../../runtime/attachments/mentions.js";
import type { Session } from "../../runtime/session.js";
import { errorReason, UserError } from "../../util/errors.js";
import { unique } from "../../util/json.js";
import { oneLine } from "../../util/plain-text.js";
import { nearest } from "../../util/words.js";
import { formatTokens } from "../../views/format.js";
import { formatTodos } from "../../views/terminal/calls.js";
import { formatFileDiffs, formatRestored } from "../../views/terminal/file-changes.js";
import { formatUsageLine } from "../../views/terminal/outcome.js";
import type { Paint } from "../../views/terminal/paint.js";
import { table } from "../../views/terminal/table.js";
import { truncateToWidth } from "../../views/terminal/width.js";

interface CommandContext {
  session: Session;
  argument: string;
  paint: Paint;
  /** The signal aborts on Esc and Ctrl-C. */
  signal: AbortSignal;
  showWait(label: string): void;
}

interface Command {
  /** What may follow the name, as the help writes it. */
  takes?: keyof typeof ARGUMENTS;
  help: string;
  listArguments?(session: Session): string[];
  /** Whether the command runs at once when it is typed during a turn. Any other waits for the turn's end. */
  runsInTurn?: true;
  /** Returns the lines to print, or `exit`. It throws a `UserError` if it fails. */
  run(context: CommandContext): string[] | Promise<string[]> | "exit";
}

/** A line with `run` is a command. Any other is a message, which may load a skill. */
type Line = Partial<Pick<Command, "run" | "runsInTurn">> & { argument: string; skill?: Skill };

export const NOT_SENT = "Nothing was sent. Up brings the line back.";
const ARGUMENTS = { "[ID]": /^\S+$/, HOST: /^\S+$/, "[TEXT]": /./, "[--force]": /^--force$/ };
/** A second slash makes the word a path, and `/*` starts a comment. */
const SLASH_WORD = /^( *)(\/(?:[^\s/*][^\s/]*)?)(?:\s+([\s\S]*))?$/;
/** This matches an entry of `sandbox.network`. */
const HOST = /^((\*\.)?[\w-]+(\.[\w-]+)*|\[[\da-f:.]+\])(:\d{1,5})?$/;
const PROVIDERS_WITH_PATH_IDS = ["openrouter", "groq", "ollama", "llamacpp", "vertex"];
const MAX_SKILL_HELP = 40;
const OTHER_HELP = [
  ["!COMMAND", "run a command in the sandbox, and show it to the model"],
  ["@PATH", "attach a file to the message"],
  ["Tab", "complete a command, a skill or a path"],
  ["Enter", "during a turn: give your text to the model at once"],
  ["Esc", "stop the turn, and keep what you have typed"],
  ["Ctrl-C", "stop the turn, or drop what you have typed"],
  ["Up, Down", "earlier lines"],
  ["\\ Enter", "continue on the next line"],
];

const COMMANDS: Record<string, Command> = {
  "/help": { help: "this list", run: showHelp, runsInTurn: true },
  "/model": {
    takes: "[ID]",
    help: "show the model, or continue with another",
    listArguments: (session) => session.listModelIds(),
    run: selectModel,
  },
  "/cost": { help: "tokens, cost and how full the context is", run: ({ session }) => [formatStatus(session)], runsInTurn: true },
  "/todo": { help: "the agent's plan", run: showTodos, runsInTurn: true },
  "/allow": { takes: "HOST", help: "let commands reach a host for the rest of the run", run: allowHost, runsInTurn: true },
  "/compact": { takes: "[TEXT]", help: "shorten the history now; TEXT says what to keep", run: compact },
  "/clear": { help: "start again with an empty context", run: clear },
  "/diff": { help: "what the agent has changed in the files", run: showDiff },
  "/undo": defineUndo("undo", "take back the latest message's changes"),
  "/redo": defineUndo("redo", "bring back what /undo took back"),
  "/exit": { help: "leave; so do /quit and Ctrl-D", run: () => "exit" },
};
const ALIASES: Record<string, string> = { "/quit": "/exit", "/": "/help", "/?": "/help" };
const findCommand = (name: string): Command | undefined => COMMANDS[ALIASES[name] ?? name];

/** Lists the commands and the skills. */
const listNames = ({ skills }: Session): string[] =>
  unique([...Object.keys(COMMANDS), ...skills.map(({ name }) => `/${oneLine(name)}`)]);

const refuse = (cause: string, fix?: string) => (): never => {
  throw new UserError(cause, fix);
};

/** Says what a line at the chat's prompt means. A command comes before a skill of the same name. */
export function parseLine(text: string, session: Session): Line {
  if (/^!\s*[^\s!]/.test(text)) return { run: runShell, argument: text.slice(1).trim() };
  const [, indent, word = "", argument = ""] = SLASH_WORD.exec(text) ?? [];
  const name = word.toLowerCase();
  const command = findCommand(name);
  if (command) {
    const { takes, run, runsInTurn } = command;
    const isValid = !argument || (takes && ARGUMENTS[takes].test(argument));
    return {
      argument,
      runsInTurn,
      run: isValid ? run : refuse(takes ? `Usage: ${name} ${takes}` : `${name} takes nothing after it.`),
    };
  }
  const skill = session.skills.find((each) => `/${each.name.toLowerCase()}` === name);
  if (!word || indent || skill) return { argument, skill };
  const guess = nearest(word, listNames(session));
  const cause = `There is no command ${oneLine(word)}${guess ? `: did you mean "${guess}"?` : ". /help lists them."}`;
  return { argument, run: refuse(cause, `${NOT_SENT} To send it as a message, start it with a space.`) };
}

/** Completes a command, a skill, a command's argument or an `@PATH`. Returns the choices, and the text that they replace. */
export function complete(line: string, session: Session): CompleterResult {
  const choose = (choices: string[], typed: string): CompleterResult => [choices.filter((each) => each.startsWith(typed)), typed];
  if (/^\/\S*$/.test(line)) return choose(listNames(session), line);
  const [, name = "", typed = ""] = /^(\/\S+) +(\S*)$/.exec(line) ?? [];
  const choices = COMMANDS[name]?.listArguments?.(session);
  if (choices) return choose(choices, typed);
  const [paths, mention] = completeMention(line, session.mentionContext) ?? [[], line];
  // readline would put the start that the paths share in place of what was typed. With a blank choice they share none.
  const isAmbiguous = paths.length > 1 && !paths.every((each) => each.replace('"', "").startsWith(mention.replace('"', "")));
  return [isAmbiguous ? [...paths, " "] : paths, mention];
}

async function runShell({ session, argument, paint, signal, showWait }: CommandContext): Promise<string[]> {
  showWait("Running");
  await session.runCommand(argument, signal);
  return [paint.dim("The model sees this with your next message.")];
}

function showHelp({ session, paint }: CommandContext): string[] {
  const commands = Object.entries(COMMANDS).map(([name, { takes = "", help }]) => [`${name} ${takes}`, help]);
  const skills = session.skills
    .filter(({ name }) => !findCommand(`/${name}`))
    .map(({ name, description }) => [`/${oneLine(name)} [TEXT]`, truncateToWidth(oneLine(description), MAX_SKILL_HELP)]);
  return table([...commands, ...skills, ...OTHER_HELP].map(([usage = "", help]) => [usage, paint.dim(help)]));
}

function showTodos({ session, paint }: CommandContext): string[] {
  const { todo } = session.state;
  return todo.length ? formatTodos(todo, paint) : [paint.dim("The to-do list is empty.")];
}

/** The chat shows a model as `PROVIDER/ID`, so people type that. Some providers have ids of that form, and others cannot be left. */
function readModelId(typed: string, session: Session): string {
  const [current = ""] = session.model?.label.split("/") ?? [];
  const [, provider = "", id = ""] = /^([^/]+)\/(.+)$/.exec(typed) ?? [];
  const hasSuchIds = PROVIDERS_WITH_PATH_IDS.includes(current) || session.listModelIds().some((each) => each.includes("/"));
  if (provider === current && (!hasSuchIds || id.includes("/"))) return id;
  if (hasSuchIds || !findVendor(provider === "google" ? "gemini" : provider)) return typed;
  const command = `${session.isRecorded ? `odd resume ${session.id}` : "odd run FILE"} --provider ${provider} --model ${id}`;
  throw new UserError(
    `The provider cannot change in a chat: it is ${current}, and /model takes one of its ids.`,
    `To use ${oneLine(provider)}, leave and run: ${oneLine(command)}`,
  );
}

async function allowHost({ session, argument, paint }: CommandContext): Promise<string[]> {
  const host = (/^https?:\/\//.test(argument) && URL.canParse(argument) ? new URL(argument).host : argument).toLowerCase();
  if (!HOST.test(host))
    throw new UserError("Usage: /allow HOST", "A host is written as example.com, *.example.com or localhost:3000.");
  if (session.agent.kind === "workflow") throw new UserError("A workflow takes its hosts only from its file.");
  const { sandbox } = session.agent.rights;
  if (allowsEntry(sandbox.network, host)) return [`Commands can already reach ${host}.`];
  await session.allowHost(host);
  const hosts = (sandbox.network as string[]).map((each) => JSON.stringify(each)).join(", ");
  return [
    `Commands that start from now on can reach ${host}, for the rest of this run.`,
    paint.dim("To make that permanent, write this under `sandbox` in the agent file:"),
    `  network: [${hosts}]`,
  ];
}

async function selectModel({ session, argument, paint, signal }: CommandContext): Promise<string[]> {
  const warning = argument ? await session.selectModel(readModelId(argument, session), { signal }) : undefined;
  const label = oneLine(session.model?.label ?? "");
  return [`The model is ${argument ? "now " : ""}${label}.`, ...(warning ? [paint.yellow(`warning: ${oneLine(warning)}`)] : [])];
}

async function compact({ session, argument, paint, signal }: CommandContext): Promise<string[]> {
  const wasCompacted = await session.compact({ signal, focus: argument });
  signal.throwIfAborted();
  return [paint.dim(wasCompacted ? formatStatus(session) : "There is nothing to compact yet.")];
}

async function clear({ session, paint }: CommandContext): Promise<string[]> {
  await session.clear();
  return [paint.dim("The context is empty. The files stay as they are.")];
}

/** Formats the turns, the tokens, the cost and how full the context is. */
export function formatStatus({ model, state, result }: Session): string {
  if (!model) return formatUsageLine(result);
  const { contextWindow } = model.facts;
  const percent = Math.round((100 * state.history.tokens) / contextWindow);
  return `${formatUsageLine(result)} · context ${percent}% of ${formatTokens(contextWindow)}`;
}

async function showDiff({ session, paint }: CommandContext): Promise<string[]> {
  const diffs = await session.diff().catch(explainCheckpointError);
  return diffs.length ? formatFileDiffs(diffs, paint) : [paint.dim("No file has changed.")];
}

function defineUndo(direction: "undo" | "redo", help: string): Command {
  const run = async ({ session, argument, paint, signal }: CommandContext): Promise<string[]> =>
    formatRestored(await session.undo({ direction, force: argument !== "", signal }).catch(explainCheckpointError), paint);
  return { takes: "[--force]", help, listArguments: () => ["--force"], run };
}

/** Only a `UserError` lets the chat continue. */
function explainCheckpointError(error: unknown): never {
  throw error instanceof UserError ? error : new UserError(`Cannot use the checkpoints: ${errorReason(error)}.`);
}
