import { type CAC, cac } from "cac";
import { readNumber } from "../config/schema/shape.js";
import { UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import { joinWords, nearest, suggest } from "../util/words.js";
import { EXIT, stdout } from "./console.js";

function refuse(cause: string, fix?: string): never {
  throw new UserError(cause, fix);
}

function readPositive(text: string, isValid = Number.isFinite): number | undefined {
  const number = readNumber(text) ?? 0;
  return number > 0 && isValid(number) ? number : undefined;
}

/** What a command was given, as it was typed. */
export class Arguments {
  constructor(
    readonly words: string[],
    private readonly options: Record<string, unknown>,
  ) {}

  has(flag: string): boolean {
    // cac reports `--no-resume` as `resume: false`.
    return [this.options[camelCase(flag.replace(/^no-/, ""))]].flat().at(-1) === !flag.startsWith("no-");
  }

  all(flag: string): string[] {
    const values = [this.options[camelCase(flag)] ?? []].flat();
    return values.map((value) => (typeof value === "string" && removeTextMark(value)) || refuse(`--${flag} needs a value.`));
  }

  text(flag: string): string | undefined {
    return this.all(flag).at(-1);
  }

  /** Reads a flag that the command cannot do without. */
  required(flag: string, fix: string): string {
    return this.text(flag) ?? refuse(`--${flag} is missing.`, fix);
  }

  /** Converts a flag's value, if the flag is given. `convert` returns undefined for a value that is wrong. */
  read<Value>(flag: string, convert: (text: string) => Value | undefined, fix: string): Value | undefined {
    const text = this.text(flag);
    return text === undefined ? undefined : (convert(text) ?? refuse(`--${flag} cannot be "${text}".`, fix));
  }

  choice<Choice extends string>(flag: string, choices: readonly Choice[]): Choice | undefined {
    return this.read(flag, (text) => choices.find((choice) => choice === text.toLowerCase()), `Use ${joinWords(choices)}.`);
  }

  count(flag: string): number | undefined {
    return this.read(flag, (text) => readPositive(text, Number.isSafeInteger), "Give a whole number, 1 or more.");
  }

  dollars(flag: string): number | undefined {
    return this.read(flag, (text) => readPositive(text.replace(/^\$/, "")), "Give an amount in USD above 0, such as 2.50.");
  }

  /** Reads a flag that repeats, with values such as `NAME=VALUE`. Returns undefined if it is not given. */
  pairs(flag: string, example: string, form = "NAME=VALUE"): Record<string, string> | undefined {
    const pairs = this.all(flag).map((pair) => {
      const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      return name ? [name, value] : refuse(`--${flag} ${pair} is not ${form}.`, `Write it as in --${flag} ${example}.`);
    });
    return pairs.length ? Object.fromEntries(pairs) : undefined;
  }
}

/** A command line that the command does not take. `args` holds as much of it as made sense. */
export class UsageError extends UserError {
  constructor(
    readonly command: string,
    readonly args: Arguments,
    message: string,
  ) {
    super(message);
  }
}

export interface CommandSpec {
  /** The name, then the words that it takes: `<needed>`, `[optional]`, `[...many]`. */
  usage: string;
  /** The heading under which `odd --help` lists the command. */
  group: string;
  description: string;
  flags?: Record<string, string>;
  examples: string[];
  /** Loads the command when it is about to run. The loaded function returns the exit code. */
  load(): Promise<(args: Arguments) => Promise<number>>;
}

/** cac reads `007` and `4.10` as numbers and `-` as a flag. After this mark, which no argument can contain, they stay text. */
const TEXT_MARK = "\0";
const removeTextMark = (word: string): string => word.replace(TEXT_MARK, "");
const camelCase = (flag: string): string => flag.replace(/-([a-z])/g, (_dash, letter: string) => letter.toUpperCase());
const isFlag = (word: string): boolean => /^--?[a-zA-Z][\w.-]*(=|$)/.test(word);
const commandName = (spec: CommandSpec): string => spec.usage.split(" ")[0] ?? "";

function markAsText(words: string[]): string[] {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const before = words.slice(0, end).map((word) => (isFlag(word) ? word.replace("=", `=${TEXT_MARK}`) : TEXT_MARK + word));
  return [...before, ...words.slice(end + 1).map((word) => TEXT_MARK + word)];
}

function buildParser({ usage, description, flags = {}, examples }: CommandSpec): CAC {
  const cli = cac("odd").option("-h, --help", "Show this help");
  const command = cli.command(usage, description);
  for (const [flag, help] of Object.entries(flags)) command.option(flag, help);
  // cac would print "(default: true)" beside each `--no-` flag.
  for (const { config } of command.options) config.default = undefined;
  for (const example of examples) command.example(`  ${example}`);
  cli.globalCommand.helpCallback = ([, ...sections]) => [{ body: description }, ...sections];
  return cli;
}

function findFlagProblem(word: string, spec: CommandSpec): string | undefined {
  if (!isFlag(word)) return undefined;
  const declared = [...Object.keys(spec.flags ?? {}), "-h, --help"].join(" ");
  const known: string[] = declared.match(/(?<![\w<])--?[\w-]+/g) ?? [];
  const [flag = "", value] = word.split("=");
  if (known.includes(flag)) return value === undefined || declared.includes(`${flag} <`) ? undefined : `${flag} takes no value.`;
  if (/^-[a-z]+$/.test(word) && [...word.slice(1)].every((letter) => known.includes(`-${letter}`))) return undefined;
  const guess = nearest(flag, declared.match(/--[\w-]+/g) ?? []);
  const help = `See \`odd ${commandName(spec)} --help\`. Words after -- are taken as they are.`;
  return `Unknown option ${flag}.\n${guess ? `Did you mean ${guess}?` : help}`;
}

function findWordProblem(words: string[], { usage, examples }: CommandSpec): string | undefined {
  const slots = usage.split(" ").slice(1);
  const missing = slots.filter((slot) => slot.startsWith("<"))[words.length];
  const extra = usage.includes("...") ? undefined : words[slots.length];
  if (!missing && extra === undefined) return undefined;
  return `${missing ? `Missing ${missing}.` : `Unexpected word "${extra}".`}\nUsage: odd ${usage}\nExample: ${examples[0]}`;
}

function showOverview(specs: CommandSpec[], about: string): number {
  const width = Math.max(...specs.map(({ usage }) => usage.length));
  const formatRow = ({ usage, description }: CommandSpec): string => `  ${usage.padEnd(width)}  ${description}`;
  const listRows = (title: string): string[] => specs.filter(({ group }) => group === title).map(formatRow);
  const groups = unique(specs.map(({ group }) => group)).flatMap((title) => ["", `${title}:`, ...listRows(title)]);
  const more = "`odd COMMAND --help` has the options and an example. `odd --version` prints the version.";
  stdout.lines([about, "", "Usage:", "  $ odd <command> [options]", ...groups, "", more]);
  return EXIT.done;
}

/** Runs the command that the words name, and returns its exit code. */
export async function dispatch(argv: string[], specs: CommandSpec[], about: string): Promise<number> {
  const [first = "--help", ...rest] = argv[0] === "help" ? [...argv.slice(1, 2), "--help"] : argv;
  if (first === "--help" || first === "-h") return showOverview(specs, about);
  const spec = specs.find((each) => commandName(each) === first);
  if (!spec) {
    if (isFlag(first)) refuse(`A command must come before ${first}.`, "See `odd --help`.");
    const advice = /\.ya?ml$/.test(first) ? `did you mean "odd run ${first}"?` : suggest(first, specs.map(commandName));
    refuse(`Unknown command "${first}": ${advice}`, "See `odd --help`.");
  }
  const marked = markAsText(rest);
  const problems = marked.map((word) => findFlagProblem(word, spec));
  const cli = buildParser(spec);
  const parsed = cli.parse(["node", "odd", first, ...marked.filter((_, index) => !problems[index])], { run: false });
  if (parsed.options.help) {
    cli.outputHelp();
    return EXIT.done;
  }
  const args = new Arguments(parsed.args.map(removeTextMark), parsed.options);
  const problem = problems.find(Boolean) ?? findWordProblem(args.words, spec);
  if (problem) throw new UsageError(first, args, problem);
  return (await spec.load())(args);
}
