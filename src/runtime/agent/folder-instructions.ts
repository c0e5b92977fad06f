// Gives the model a folder's own AGENTS.md with the first file call below that folder.
import path from "node:path";
import { findTraits, getTargetKind } from "../../catalog/tools.js";
import type { ToolCall } from "../../core/messages.js";
import type { ThreadState } from "../../core/thread-state.js";
import type { Toolbox } from "../../tools/builtin/define.js";
import { orUndefined } from "../../util/errors.js";
import { isInside, relativePath, tryStat } from "../../util/files.js";
import type { JsonObject } from "../../util/json.js";
import { keepEnds } from "../../util/truncate.js";
import { joinWords } from "../../util/words.js";
import { findAgentsMd, readAgentsMd } from "./system-prompt.js";

/** The instructions in these folders were written by strangers. */
const FOREIGN = /(^|\/)(node_modules|site-packages|\.git)(\/|$)/;

export class FolderInstructions {
  /** The number of the reply whose call took each folder, since parallel calls do not see each other's results in the state. */
  readonly #takenAt = new Map<string, number>();

  constructor(
    private readonly toolbox: Toolbox,
    /** These texts stand in for the files of some folders. */
    private readonly replaced?: ReadonlyMap<string, string>,
  ) {}

  /** Returns what to add to the call's result, and the folders that this covers. A file that the agent may not read is left out. */
  async take(call: ToolCall, state: ThreadState): Promise<{ folders: string[]; result?: JsonObject; hint?: string } | undefined> {
    const { sandbox, redactor, maySearch, maxResultBytes } = this.toolbox;
    const { workspace } = sandbox;
    const names = getTargetKind(call.name) === "path" ? (findTraits(call.name)?.targets ?? []) : [];
    const targets = names.flatMap((name) => orUndefined(() => workspace.readable(String(call.arguments[name] ?? "."))) ?? []);
    const files = new Map<string, string>();
    for (const folder of targets.flatMap((target) => listFolders(target, workspace.root))) {
      if (state.instructedFolders.has(folder) || this.#takenAt.get(folder) === state.replies) continue;
      const file = findAgentsMd(path.join(workspace.root, folder), this.replaced?.get(folder) ? Boolean : tryStat);
      if (!file || !maySearch({ path: file, start: targets[0] as string })) continue;
      files.set(folder, file);
      this.#takenAt.set(folder, state.replies);
    }
    if (!files.size) return undefined;

    const given = new Map<string, string>();
    for (const [folder, file] of files) {
      // A call for the file itself has no need of a second copy.
      if (targets.includes(file) || !orUndefined(() => workspace.readable(file))) continue;
      const text = this.replaced?.get(folder) ?? (await readAgentsMd(file, workspace).catch(() => ""));
      if (text.trim()) given.set(workspace.display(file), keepEnds(redactor.text(text), maxResultBytes / files.size));
    }
    const folders = [...files.keys()];
    if (!given.size) return { folders };
    const hint = `The instructions in ${joinWords([...given.keys()], "and")} apply to the files below that folder.`;
    return { folders, hint, result: { instructions: [...given.values()].join("\n\n") } };
  }
}

/** Lists the paths from below the root down to the target itself, which may be a folder. */
function listFolders(target: string, root: string): string[] {
  const parts = target !== root && isInside(target, root) ? relativePath(root, target).split("/") : [];
  return parts.map((_, index) => parts.slice(0, index + 1).join("/")).filter((folder) => !FOREIGN.test(folder));
}
