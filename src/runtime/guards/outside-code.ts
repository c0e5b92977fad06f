// The code that odd starts outside the sandbox because an agent file says so.
import fs from "node:fs";
import path from "node:path";
import { diskFiles } from "../../config/files.js";
import { listNamedPaths } from "../../config/named-paths.js";
import { foldersOnPath, isReplaceable, trustedPath } from "../../sandbox/programs.js";
import type { Environment } from "../../util/environment.js";
import { orUndefined, UserError } from "../../util/errors.js";
import { isInsideAny, realPath, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";

export const SCRIPT = /\.([cm]?[jt]s|py|rb|pl|php|lua|jar|(ba|z)?sh)$/;
/** These load code or settings from the folder in which they start, also where no argument names a file. */
const RUNNER = /^(npx|npm|pnpm|pnpx|yarn|bunx?|deno|uv|poetry|pipenv|bundle|go|cargo|make)$/;
const INTERPRETER = /^(node|tsx|python[\d.]*|ruby|perl|php|(ba|z)?sh)$/;
const MAX_SHEBANG_BYTES = 256;

/** A command that runs outside the sandbox, or in another one with more rights, as an MCP server may. */
export interface OutsideCommand {
  /** Messages name the command by this, as in `The MCP server "files"`. */
  label: string;
  /** A shell script, or a program and its arguments. */
  run: string | string[];
  cwd: string;
  env?: Record<string, string>;
  canBeIsolated?: boolean;
  /** The command has no more rights than the agent's own commands, so what it imports needs no warning. */
  isHarmless?: boolean;
}

const splitWords = ({ run }: OutsideCommand): string[] => (typeof run === "string" ? run.trim().split(/\s+/) : run);
const isFile = (file: string): boolean => tryStat(file)?.isFile() ?? false;

function readInterpreter(file: string): string[] {
  const start = Buffer.alloc(MAX_SHEBANG_BYTES);
  const fd = orUndefined(() => fs.openSync(file, "r"));
  if (fd === undefined) return [];
  orUndefined(() => fs.readSync(fd, start));
  fs.closeSync(fd);
  return /^#!\s*(\/\S+)/.exec(start.toString())?.slice(1) ?? [];
}

function findOnPath(program: string, PATH: string | undefined): string[] {
  const folders = program && !program.includes("/") ? foldersOnPath({ PATH }) : [];
  return folders.map((folder) => path.join(folder, program)).filter(isFile);
}

/** The commands of one run. Their files are listed before the agent's first step, and checked again when one starts. */
export class OutsideCode {
  /** Every file that a command names must be protected. */
  readonly files: string[];
  readonly warnings: string[];
  /** Where each of those files led at the start. A command can replace a link while it runs. */
  readonly #realPaths: Map<string, string | undefined>;

  constructor(
    commands: readonly OutsideCommand[],
    private readonly env: Environment,
    private readonly writable: readonly string[],
  ) {
    this.files = unique(commands.flatMap((command) => this.#listFiles(command)));
    this.#realPaths = new Map(this.files.map((file) => [file, realPath(file)]));
    this.warnings = commands.flatMap((command) => (command.isHarmless ? [] : this.#warn(command)));
  }

  /** Returns the variables to start the command with. Throws if it would run code that the agent may have made. */
  checkBeforeStart(command: OutsideCommand): Record<string, string> {
    const added =
      this.#listCode(command).find((file) => !this.#realPaths.has(file)) ??
      this.#listFiles(command).find((file) => this.#realPaths.has(file) && this.#realPaths.get(file) !== realPath(file));
    const refuse = (problem: string, fix: string): Error => new UserError(`${command.label} was not started: ${problem}`, fix);
    if (added)
      throw refuse(
        `${added} appeared during the run, so the agent may have written it.`,
        "Review that file, and run the agent again.",
      );
    const [program = ""] = splitWords(command);
    const [skipped] = findOnPath(program, command.env?.PATH ?? this.env.PATH);
    if (skipped && !this.#findProgram(command).length) {
      const problem = `odd does not look for ${program} in ${path.dirname(skipped)}, which the agent can write.`;
      const isolate = command.canBeIsolated ? ", or set `isolated: true`" : "";
      throw refuse(problem, `Install it elsewhere, or give its path as the command${isolate}.`);
    }
    return { ...command.env, PATH: this.#makePath(command) };
  }

  #makePath({ env }: OutsideCommand): string {
    return trustedPath({ PATH: env?.PATH ?? this.env.PATH }, this.writable);
  }

  /** The program and its interpreter. One in a safe folder may be a link into the root, as after `npm link`. */
  #findProgram(command: OutsideCommand): string[] {
    const [program = ""] = splitWords(command);
    const [file] = program.includes("/")
      ? [path.resolve(command.cwd, program)].filter(isFile)
      : findOnPath(program, this.#makePath(command));
    return file ? [file, ...readInterpreter(file)] : [];
  }

  #listFiles(command: OutsideCommand): string[] {
    if (!this.writable.length) return [];
    const { run, cwd, env = {} } = command;
    // A variable can name code too, as NODE_OPTIONS does.
    const names = [run, Object.values(env)].flatMap((words) => listNamedPaths(words, cwd, diskFiles));
    const files = [...this.#findProgram(command), ...names.map((name) => path.resolve(cwd, name))];
    return unique(files).filter((file) => isFile(file) && isReplaceable(file, this.writable));
  }

  #listCode(command: OutsideCommand): string[] {
    const isExecutable = (file: string): boolean => ((tryStat(file)?.mode ?? 0) & 0o111) !== 0;
    const [program = "", ...args] = splitWords(command);
    const operand = INTERPRETER.test(path.basename(program)) ? args.find((arg) => !arg.startsWith("-")) : undefined;
    const script = operand && path.resolve(command.cwd, operand);
    return this.#listFiles(command).filter((file) => file === script || SCRIPT.test(file) || isExecutable(file));
  }

  #warn(command: OutsideCommand): string[] {
    const { label, cwd } = command;
    const words = splitWords(command);
    const readsFolder = RUNNER.test(path.basename(words[0] ?? "")) || words.includes("-m");
    const [code] = this.#listCode(command);
    const fix = "Keep such code outside what the agent can write.";
    if (code) return [`${label} runs ${code} outside the sandbox. That file is protected, but what it imports is not. ${fix}`];
    if (!readsFolder || !isInsideAny(realPath(cwd) ?? cwd, this.writable)) return [];
    const problem = `${words[0]} may load code from ${cwd} or above, which the agent can write.`;
    return [`${label} runs outside the sandbox, and ${problem} ${fix}`];
  }
}
