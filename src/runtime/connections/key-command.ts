// provider.api_key_command: a program outside the sandbox that prints a short-lived key.
import { hideKeys } from "../../config/secrets/without-secrets.js";
import type { Redactor } from "../../core/redact.js";
import type { KeySource } from "../../models/endpoint.js";
import { requireSendable } from "../../models/locate.js";
import { type Finished, Sandbox } from "../../sandbox/sandbox.js";
import { bareSpec } from "../../sandbox/spec.js";
import { formatDuration } from "../../util/duration.js";
import { errorMessage, UserError } from "../../util/errors.js";
import type { MachineContext } from "../context.js";
import { OutsideCode, type OutsideCommand } from "../guards/outside-code.js";

const KEY_COMMAND_TIMEOUT_MS = 30_000;
const MAX_SHOWN_CHARACTERS = 2000;
const NOT_FOUND = 127;
const LABEL = "provider.api_key_command";

/** The runs of one process share an answer, if they have the same command, folder and environment. */
const answers = new Map<string, Promise<string>>();

interface KeyCommandOptions {
  runtime: MachineContext;
  redactor: Redactor;
  /** What the agent can write. The command's program is not looked for there. */
  writable: readonly string[];
  timeoutMs?: number;
}

export class KeyCommand implements KeySource {
  readonly command: OutsideCommand;
  readonly #code: OutsideCode;
  readonly #id: string;

  constructor(
    run: string[],
    cwd: string,
    private readonly options: KeyCommandOptions,
  ) {
    const { runtime, writable } = options;
    this.command = { label: LABEL, run, cwd };
    this.#code = new OutsideCode([this.command], runtime.env, writable);
    this.#id = JSON.stringify([run, cwd, runtime.env]);
  }

  async get(): Promise<string> {
    if (!answers.has(this.#id)) {
      const answer = this.#run().then((exit) => this.#readKey(exit));
      answer.catch(() => answers.delete(this.#id));
      answers.set(this.#id, answer);
    }
    const key = await (answers.get(this.#id) as Promise<string>);
    this.options.redactor.add(key);
    return key;
  }

  /** Calls that were refused with the same key share one new run of the command. */
  async renew(refused: string): Promise<string> {
    const known = answers.get(this.#id);
    if ((await known) === refused && answers.get(this.#id) === known) answers.delete(this.#id);
    return this.get();
  }

  /** The command has its own supervisor, since it may outlive the run that started it, but must not outlive odd. */
  async #run(): Promise<Finished> {
    const { runtime, timeoutMs = KEY_COMMAND_TIMEOUT_MS } = this.options;
    const { run, cwd } = this.command;
    const own = Object.entries(runtime.env).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const env = { ...Object.fromEntries(own), ...this.#code.checkBeforeStart(this.command) };
    const machine = { env: { ...runtime.env, PATH: env.PATH }, home: runtime.home, locksFolder: runtime.store.locksFolder };
    const sandbox = new Sandbox(bareSpec(cwd, "none"), machine);
    try {
      return await sandbox.run({ run, env, timeoutMs }, new AbortController().signal);
    } catch (error) {
      throw new UserError(`${LABEL} could not be run: ${errorMessage(error)}`, "Check its program and its folder.");
    } finally {
      await sandbox.close();
    }
  }

  #readKey({ code, timedOut, stdout, stderr }: Finished): string {
    const { redactor, timeoutMs = KEY_COMMAND_TIMEOUT_MS } = this.options;
    const key = stdout.head.trim();
    if (key && !code && !timedOut && !stdout.tail) return requireSendable(key, `The output of ${LABEL}`);

    // A command that fails late may have printed the key, on both streams.
    redactor.add(key);
    const said = hideKeys(redactor.text(stderr.tail || stderr.head))
      .trim()
      .slice(-MAX_SHOWN_CHARACTERS);
    const failure = (problem: string, fix: string): UserError =>
      new UserError(`${LABEL} ${problem}${said ? `:\n${said}` : "."}`, fix);
    if (timedOut) throw failure(`did not end within ${formatDuration(timeoutMs)}`, "It cannot ask for input, so log in first.");
    if (code === NOT_FOUND) throw failure("was not found", "Install it, and write each argument as an item of its own.");
    if (code) throw failure(`exited with ${code}`, "Run it by hand in the agent's folder: you may have to log in first.");
    throw failure(key ? "printed too much" : "printed no key", "It must print the key, and nothing else, on standard output.");
  }
}
