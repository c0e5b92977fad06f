import path from "node:path";
import { decodeText } from "../util/decode.js";
import type { Environment } from "../util/environment.js";
import { errorReason, UserError } from "../util/errors.js";
import { tryStat } from "../util/files.js";
import { MAX_SETTINGS_FILE_BYTES, readFileWithin } from "../util/size-limits.js";

/** A checkout must not be able to move odd's state, switch off its isolation or reroute its traffic. */
const NEVER_FROM_A_FILE = /^(ODD_.*|(HTTPS?|ALL|NO)_PROXY)$/i;

/** Looks variables up in the environment, then in `.env`. The file is never exported, so commands cannot inherit it. */
export class Variables {
  private constructor(
    readonly env: Environment,
    private readonly fromFile: ReadonlyMap<string, string>,
    /** This is the file that was read, if there was one. */
    readonly file: string | undefined,
    private readonly isNamed: boolean,
  ) {}

  /** Takes the environment alone, without a file. */
  static of(env: Environment): Variables {
    return new Variables(env, new Map(), undefined, false);
  }

  static async load(env: Environment, cwd: string, envFile?: string): Promise<Variables> {
    const name = envFile ?? ".env";
    const file = path.resolve(cwd, name);
    // Python's virtual environments are often folders of that name.
    if (!envFile && !tryStat(file)?.isFile()) return Variables.of(env);
    try {
      const text = decodeText(readFileWithin(file, MAX_SETTINGS_FILE_BYTES));
      const entries = Object.entries((await import("dotenv")).parse(text));
      return new Variables(env, new Map(entries.filter(([key]) => !NEVER_FROM_A_FILE.test(key))), file, envFile !== undefined);
    } catch (error) {
      throw new UserError(`Cannot read ${name}: ${errorReason(error)}.`, "Fix it, or name another file with --env-file.");
    }
  }

  get names(): string[] {
    return [...Object.keys(this.env), ...this.fromFile.keys()];
  }

  /** An empty variable is unset. */
  get(name: string): string | undefined {
    return this.#fromEnvironment(name) || this.fromFile.get(name) || undefined;
  }

  /** Returns the values from both the environment and the file, because the overridden one is a secret too. */
  all(name: string): string[] {
    return [this.#fromEnvironment(name), this.fromFile.get(name)].flatMap((value) => value || []);
  }

  /** Throws if a `.env` that the user did not name says where to send a secret that is not its own. */
  refuseRedirect(steering: readonly string[], secrets: readonly string[]): void {
    const secret = secrets.find((name) => this.#fromEnvironment(name));
    if (secret) this.refuseSteering(steering, `${secret} comes from your environment`, "set both in the same place");
  }

  /** Throws if one of the variables comes from a `.env` that the user did not name. `keyOrigin` says where the key is from. */
  refuseSteering(steering: readonly string[], keyOrigin: string, otherFix = "export the variable"): void {
    const name = this.isNamed ? undefined : steering.find((each) => !this.#fromEnvironment(each) && this.fromFile.get(each));
    const fix = `If you trust that file, add --env-file .env; or ${otherFix}.`;
    if (name) throw new UserError(`${name} comes from .env, but ${keyOrigin}, and a checkout may not redirect your key.`, fix);
  }

  #fromEnvironment(name: string): string | undefined {
    return Object.hasOwn(this.env, name) ? this.env[name] : undefined;
  }
}
