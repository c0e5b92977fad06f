import { type CAC, cac } from "cac";
import { UserError } from "../util/errors.js";
import { joinWords, nearest, suggest } from "../util/words.js";

/** What a command was given, as it was typed. */
export class Arguments {
  constructor(
    readonly words: string[],
    private readonly options: Record<string, unknown>,
  ) {}

  has(flag: string): boolean {
    return [this.#raw(flag)].flat().at(-1) === true;
  }

  all(flag: string): string[] {
    return [this.#raw(flag) ?? []].flat().map((value) => {
      if (typeof value !== "string" || value === SHIELD) throw new UserError(`--${flag} needs a value.`);
      return unshield(value);
    });
  }

  text(flag: string): string | undefined {
    return this.all(flag).at(-1);
  }

  choice<Choice extends string>(flag: string, choices: readonly Choice[], value = this.text(flag)): Choice | undefined {
    const chosen = choices.find((choice) => choice === value?.toLowerCase());
    if (value === undefined || chosen) return chosen;
    throw new UserError(`--${flag} cannot be "${value}".`, `Use ${joinWords(choices)}.`);
  }

  #raw(flag: string): unknown {
    return this.options[camelCase(flag)];
  }
}

/** A command line that the command does not take. `args` holds as much of it as made sense. */
export class UsageError extends UserError {
  constructor(
    readonly command: string,
    readonly args: Arguments,
    cause: string,
    fix?: string,
  ) {
    super(cause, fix);
  }
}

export interface CommandSpec {
  /** The name, then the words that it takes: `<needed>`, `[optional]`, `[...many]`. */
  usage: string;
  description: string;
  flags?: Record<string, string>;
  examples: string[];
  /** Loaded only when it is the one to run. Gives the exit code. */
  load(): Promise<(args: Arguments) => Promise<number>>;
}

/** cac reads `007` and `4.10` as numbers and `-` as a flag. Behind this character, which no argument can hold, they stay text. */
const SHIELD = "\0";
const unshield = (word: string): string => word.replace(SHIELD, "");
const camelCase = (flag: string): string => flag.replace(/-([a-z])/g, (_dash, letter: string) => letter.toUpperCase());
const isFlag = (word: string): boolean => /^--?[a-zA-Z][\w.-]*(=|$)/.test(word);
const commandName = (spec: CommandSpec): string => spec.usage.split(" ")[0] ?? "";

function shield(words: string[]): string[] {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const before = words.slice(0, end).map((word) => (isFlag(word) ? word.replace("=", `=${SHIELD}`) : SHIELD + word));
  return [...before, ...words.slice(end + 1).map((word) => SHIELD + word)];
}

function describe(specs: CommandSpec[]): CAC {
  const cli = cac("odd");
  for (const { usage, description, flags = {}, examples } of specs) {
    const command = cli.command(usage, description);
    for (const [flag, help] of Object.entries(flags)) command.option(flag, help);
    for (const example of examples) command.example(`  ${example}`);
  }
  return cli.option("-h, --help", "Show this help");
}

/** What is wrong, and the fix. */
type Problem = [cause: string, fix?: string];

function flagProblem(word: string, spec: CommandSpec): Problem | undefined {
  if (!isFlag(word)) return undefined;
  const declared = [...Object.keys(spec.flags ?? {}), "-h, --help"];
  const known = declared.flatMap((flag) => flag.match(/(?<![\w<])--?[\w-]+/g) ?? []);
  const [flag = "", value] = word.split("=");
  if (known.includes(flag)) {
    const takesValue = declared.some((each) => each.includes(`${flag} <`));
    return value === undefined || takesValue ? undefined : [`${flag} takes no value.`];
  }
  if (/^-[a-z]+$/.test(word) && [...word.slice(1)].every((letter) => known.includes(`-${letter}`))) return undefined;
  const longFlags = known.filter((each) => each.startsWith("--"));
  const guess = nearest(flag, longFlags);
  const advice = guess
    ? `Did you mean ${guess}?`
    : `See \`odd ${commandName(spec)} --help\`. Words after -- are taken as they are.`;
  return [`Unknown option ${flag}.`, advice];
}

function wordProblem(words: string[], { usage, examples }: CommandSpec): Problem | undefined {
  const slots = usage.split(" ").slice(1);
  const missing = slots.filter((slot) => slot.startsWith("<"))[words.length];
  const extra = usage.includes("...") ? undefined : words[slots.length];
  const cause = missing ? `Missing ${missing}.` : extra === undefined ? undefined : `Unexpected word "${extra}".`;
  return cause ? [cause, `Usage: odd ${usage}\nExample: ${examples[0]}`] : undefined;
}

function showHelp(cli: CAC, about: string): number {
  const command = cli.matchedCommand;
  const more = command
    ? []
    : [{ body: "`odd COMMAND --help` has the options and an example. `odd --version` prints the version." }];
  cli.globalCommand.helpCallback = ([, ...sections]) => [
    { body: command?.description ?? about },
    ...sections.filter(({ title }) => !title?.startsWith("For more info")),
    ...more,
  ];
  cli.outputHelp();
  return 0;
}

/** Runs the command that the words name, and gives its exit code. */
export async function dispatch(argv: string[], specs: CommandSpec[], about: string): Promise<number> {
  const [first = "--help", ...rest] = argv[0] === "help" ? [...argv.slice(1, 2), "--help"] : argv;
  if (first === "--help" || first === "-h") return showHelp(describe(specs), about);
  const spec = specs.find((each) => commandName(each) === first);
  if (!spec) {
    if (isFlag(first)) throw new UserError(`A command must come before ${first}.`, "See `odd --help`.");
    const advice = /\.ya?ml$/.test(first) ? `did you mean "odd run ${first}"?` : suggest(first, specs.map(commandName));
    throw new UserError(`Unknown command "${first}": ${advice}`, "See `odd --help`.");
  }
  const shielded = shield(rest);
  const cli = describe([spec]);
  const sound = shielded.filter((word) => !flagProblem(word, spec));
  const parsed = cli.parse(["node", "odd", first, ...sound], { run: false });
  if (parsed.options.help) return showHelp(cli, about);
  const args = new Arguments(parsed.args.map(unshield), parsed.options);
  const problem = shielded.map((word) => flagProblem(word, spec)).find(Boolean) ?? wordProblem(args.words, spec);
  if (problem) throw new UsageError(first, args, ...problem);
  return (await spec.load())(args);
}
