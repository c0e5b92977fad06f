// Keeps `write` from replacing what the agent has not seen. The journal holds a hash of each file as the agent last knew it.

import { getAccess, mayChangeFiles } from "../../catalog/tools.js";
import type { ToolCall } from "../../core/messages.js";
import { isFailure } from "../../core/tool.js";
import type { Execution } from "../../loop/agent.js";
import type { Workspace } from "../../sandbox/files/workspace.js";
import { orUndefined } from "../../util/errors.js";
import { tryStat } from "../../util/files.js";
import { sha256 } from "../../util/hash.js";
import { type FileStamp, hasStamp, stampIfSettled } from "../../workspace/file-stamp.js";

/** The size and time of a larger file stand for its content. */
const MAX_HASHED_BYTES = 8 * 2 ** 20;
/** The hash is short, so that it is of little use for guessing a secret that was redacted from the file's text. */
const HASH_LENGTH = 8;

export class SeenFiles {
  readonly #hashes = new Map<string, { stamp?: FileStamp; hash: string }>();

  constructor(
    private readonly workspace: Workspace,
    private readonly hasHooks: boolean,
  ) {}

  /** Runs a call, unless it would replace unseen changes, and adds to its outcome what the agent has seen or made. */
  async track(call: ToolCall, seen: ReadonlyMap<string, string>, run: () => Promise<Execution>): Promise<Execution> {
    const { workspace } = this;
    const path = call.arguments.path;
    const hasTarget = call.name === "read" || getAccess(call.name) === "write";
    const target = hasTarget ? orUndefined(() => workspace.display(workspace.readable(String(path)))) : undefined;
    const before = target && (await this.#hash(target));
    const isStale = before && seen.has(target) && seen.get(target) !== before;
    if (isStale && call.name === "write") {
      return { result: { error: `${path} has changed since you last read or wrote it. Read it again, and keep those changes.` } };
    }
    // What the agent's own commands and hooks do to a file that it knows is no surprise to it. A sub-agent's work is.
    const runsPrograms = call.name !== "delegate" && (this.hasHooks || (!hasTarget && mayChangeFiles(call.name)));
    const known = new Set<string>();
    for (const [name, hash] of runsPrograms ? seen : []) if (((await this.#hash(name)) ?? hash) === hash) known.add(name);

    const outcome = await run();
    if (outcome === "waiting") return outcome;
    const hasSucceeded = target && !isFailure(outcome.result);
    // An edit shows the agent nothing of the rest of the file, so a stale file stays stale.
    if (hasSucceeded && call.name !== "read" && !isStale) known.add(target);
    const now = new Map(hasSucceeded && call.name === "read" ? [[target, before]] : []);
    for (const name of known) if (!now.has(name)) now.set(name, await this.#hash(name));
    const changed = [...now].flatMap(([name, hash]) => (hash && hash !== seen.get(name) ? { path: name, hash } : []));
    return changed.length ? { ...outcome, seen: changed } : outcome;
  }

  /** Returns nothing for a file that is missing or cannot be read. */
  async #hash(name: string): Promise<string | undefined> {
    const stats = orUndefined(() => tryStat(this.workspace.locate(name).real));
    if (!stats?.isFile()) return undefined;
    if (stats.size > MAX_HASHED_BYTES) return `${stats.size}:${stats.mtimeMs}`;
    const cached = this.#hashes.get(name);
    if (cached && hasStamp(stats, cached.stamp)) return cached.hash;
    const stamp = stampIfSettled(stats);
    const file = await this.workspace.open(name).catch(() => undefined);
    const bytes = await file?.readFile().finally(() => file.close());
    if (!bytes) return undefined;
    const hash = sha256(bytes).slice(0, HASH_LENGTH);
    this.#hashes.set(name, { stamp, hash });
    return hash;
  }
}
