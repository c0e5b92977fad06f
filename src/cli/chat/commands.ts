// The chat's slash commands.
import type { Session } from "../../runtime/session.js";
import { UserError } from "../../util/errors.js";
import { unique } from "../../util/json.js";
import { oneLine } from "../../util/plain-text.js";
import { formatTodos } from "../../views/calls.js";
import type { Paint } from "../../views/terminal/paint.js";
import { table } from "../../views/terminal/table.js";
import { truncateToWidth } from "../../views/terminal/width.js";
import { showDiff, undoChanges } from "./file-commands.js";
import { formatStatus } from "./status.js";

interface CommandContext {
  session: Session;
  argument: string;
  paint: Paint;
  /** Aborts on Ctrl-C. */
  signal: AbortSignal;
}

interface Command {
  help: string;
  /** What may follow the name: how the help writes it, and how it is recognised. */
  argument?: { usage: string; pattern: RegExp };
  listArguments?(session: Session): string[];
  /** Returns the lines to print, or `exit`. */
  run(context: CommandContext): string[] | Promise<string[]> | "exit";
}

const MAX_SKILL_HELP = 40;
const OTHER_HELP = [
  ["@PATH", "attach a file to the message"],
  ["Tab", "complete a command, a skill or a path"],
  ["Ctrl-C", "stop the turn, or drop what you have typed"],
  ["Up, Down", "earlier lines"],
  ["\\ Enter", "continue on the next line"],
];

export const COMMANDS: Record<string, Command> = {
  "/help": { help: "this list", run: showHelp },
  "/model": {
    help: "show the model, or continue with another",
    argument: { usage: "[ID]", pattern: /^\S+$/ },
    listArguments: (session) => session.listModelIds(),
    run: selectModel,
  },
  "/cost": { help: "tokens, cost and how full the context is", run: ({ session }) => [formatStatus(session)] },
  "/todo": { help: "the agent's plan", run: showTodos },
  "/compact": { help: "shorten the history now", run: compact },
  "/clear": { help: "start again with an empty context", run: clear },
  "/diff": { help: "what the agent has changed in the files", run: ({ session, paint }) => showDiff(session, paint) },
  "/undo": {
    help: "take back the latest message's changes",
    argument: { usage: "[--force]", pattern: /^--force$/ },
    listArguments: () => ["--force"],
    run: ({ session, argument, paint }) => undoChanges(session, argument !== "", paint),
  },
  "/exit": { help: "leave; so do /quit and Ctrl-D", run: () => "exit" },
};
const ALIASES: Record<string, string> = { "/quit": "/exit", "/": "/help", "/?": "/help" };
export const COMMAND_NAMES = Object.keys({ ...COMMANDS, ...ALIASES });

/** The commands and the skills. */
export const listNames = ({ skills }: Session): string[] =>
  unique([...Object.keys(COMMANDS), ...skills.map(({ name }) => `/${oneLine(name)}`)]);

/** Rejects with a `UserError` if the command fails. */
export async function runCommand(name: string, context: CommandContext): Promise<string[] | "exit"> {
  const { argument, run } = COMMANDS[ALIASES[name] ?? name] as Command;
  if (!context.argument || argument?.pattern.test(context.argument)) return run(context);
  throw new UserError(argument ? `Usage: ${name} ${argument.usage}` : `${name} takes nothing after it.`);
}

function showHelp({ session, paint }: CommandContext): string[] {
  const commands = Object.entries(COMMANDS).map(([name, { argument, help }]) => [
    `${name} ${argument?.usage ?? ""}`.trim(),
    help,
  ]);
  const skills = session.skills
    .filter(({ name }) => !COMMAND_NAMES.includes(`/${name}`))
    .map(({ name, description }) => [`/${oneLine(name)} [TEXT]`, truncateToWidth(oneLine(description), MAX_SKILL_HELP)]);
  return table([...commands, ...skills, ...OTHER_HELP].map(([usage = "", help]) => [usage, paint.dim(help)]));
}

function showTodos({ session, paint }: CommandContext): string[] {
  const { todo } = session.state;
  return todo.length ? formatTodos(todo, paint) : [paint.dim("The to-do list is empty.")];
}

async function selectModel({ session, argument, paint, signal }: CommandContext): Promise<string[]> {
  const warning = argument ? await session.selectModel(argument, { signal }) : undefined;
  const label = oneLine(session.model?.label ?? "");
  return [`The model is ${argument ? "now " : ""}${label}.`, ...(warning ? [paint.yellow(`warning: ${oneLine(warning)}`)] : [])];
}

async function compact({ session, paint, signal }: CommandContext): Promise<string[]> {
  const wasCompacted = await session.compact({ signal });
  signal.throwIfAborted();
  return [paint.dim(wasCompacted ? formatStatus(session) : "There is nothing to compact yet.")];
}

async function clear({ session, paint }: CommandContext): Promise<string[]> {
  await session.clear();
  return [paint.dim("The context is empty. The files stay as they are.")];
}
