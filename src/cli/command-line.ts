import { type CAC, cac } from "cac";
import { UserError } from "../core/errors.js";
import { listOf, nearest, suggest } from "../core/words.js";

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
    throw new UserError(`--${flag} cannot be "${value}".`, `Use ${listOf(choices)}.`);
  }

  #raw(flag: string): unknown {
    return this.options[camelCase(flag)];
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
const nameOf = (spec: CommandSpec): string => spec.usage.split(" ")[0] ?? "";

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

function checkFlags(words: string[], spec: CommandSpec): void {
  const declared = [...Object.keys(spec.flags ?? {}), "-h, --help"];
  const known = declared.flatMap((flag) => flag.match(/(?<![\w<])--?[\w-]+/g) ?? []);
  for (const [flag = "", value] of words.filter(isFlag).map((word) => word.split("="))) {
    const guess = nearest(flag, known);
    const advice = guess ? `Did you mean ${guess}?` : `See \`odd ${nameOf(spec)} --help\`. Words after -- are taken as they are.`;
    if (!known.includes(flag)) throw new UserError(`Unknown option ${flag}.`, advice);
    if (value !== undefined && !declared.some((each) => each.includes(`${flag} <`)))
      throw new UserError(`${flag} takes no value.`);
  }
}

function checkWords(words: string[], { usage, examples }: CommandSpec): void {
  const slots = usage.split(" ").slice(1);
  const missing = slots.filter((slot) => slot.startsWith("<"))[words.length];
  const extra = usage.includes("...") ? undefined : words[slots.length];
  const problem = missing ? `Missing ${missing}.` : extra === undefined ? undefined : `Unexpected word "${extra}".`;
  if (problem) throw new UserError(problem, `Usage: odd ${usage}\nExample: ${examples[0]}`);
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
  const spec = specs.find((each) => nameOf(each) === first);
  if (!spec) {
    const advice = /\.ya?ml$/.test(first) ? `did you mean "odd run ${first}"?` : suggest(first, specs.map(nameOf));
    throw new UserError(`Unknown command "${first}": ${advice}`, "See `odd --help`.");
  }
  const shielded = shield(rest);
  checkFlags(shielded, spec);
  const cli = describe([spec]);
  const { args, options } = cli.parse(["node", "odd", first, ...shielded], { run: false });
  if (options.help) return showHelp(cli, about);
  const words = args.map(unshield);
  checkWords(words, spec);
  return (await spec.load())(new Arguments(words, options));
}
