import type { JournalEvent } from "../core/events.js";
import { createHash } from "../util/hash.js";
import { changeAt, type JsonObject } from "../util/json.js";

/** The fields that a run can repeat: files, and diffs of its changes. A path leads through each list on its way. */
const SHARED_FIELDS: Partial<Record<JournalEvent["type"], string[]>> = {
  "user.message": ["attachments.data", "attachments.text"],
  "tool.ended": ["images.data"],
  "approval.requested": ["request.changes"],
  "action.prepared": ["changes"],
  "patch.saved": ["patch"],
  "run.ended": ["result.patch", "result.waitingFor.changes"],
};

/** A reference to a shorter text would save little. */
const MIN_SHARED_LENGTH = 200;

/** A journal holds a text itself, or a list of parts of which some refer to an earlier text. */
type Part = string | { sha256: string };

const hash = (text: string): string => createHash("sha256").update(text).digest("base64url");

function changeSharedFields(event: object, change: (field: unknown) => unknown): JsonObject {
  const paths = SHARED_FIELDS[(event as JournalEvent).type] ?? [];
  return paths.reduce((changed: unknown, path) => changeAt(changed, path.split("."), change), event) as JsonObject;
}

/** Leaves out the texts that an event refers to, for a reader that does not keep the earlier lines. */
export const dropReferences = (stored: JsonObject): JsonObject =>
  changeSharedFields(stored, (field) => (Array.isArray(field) ? "" : field));

/** The long texts of one journal. Each is stored once, and later events refer to it by its hash. */
export class SharedTexts {
  readonly #byHash = new Map<string, string>();

  /** Returns the line that stores an event, without its newline. */
  pack(event: JournalEvent): string {
    return JSON.stringify(changeSharedFields(event, (field) => (typeof field === "string" ? this.#share(field) : field)));
  }

  /** Puts the texts back into a stored event. Returns undefined if it refers to one that no earlier event has. */
  unpack(stored: JsonObject): JsonObject | undefined {
    let isWhole = true;
    const event = changeSharedFields(stored, (field) => {
      if (typeof field === "string") this.#share(field);
      if (!Array.isArray(field)) return field;
      const parts = field.map((part) => (typeof part === "string" ? part : this.#byHash.get(part?.sha256)));
      isWhole &&= !parts.includes(undefined);
      const text = parts.join("");
      this.#share(text);
      return text;
    });
    return isWhole ? event : undefined;
  }

  /** Remembers a text and each of its files, and returns the form in which it is stored. */
  #share(text: string): string | Part[] {
    if (text.length < MIN_SHARED_LENGTH) return text;
    const whole = hash(text);
    if (this.#byHash.has(whole)) return [{ sha256: whole }];
    // A patch is shared file by file, so that one which has grown costs only the files that have changed.
    const files = text.split(/^(?=diff --git )/m).map((file) => ({ file, sha256: file === text ? whole : hash(file) }));
    const parts = files.map(({ file, sha256 }) => (this.#byHash.has(sha256) ? { sha256 } : file));
    for (const { file, sha256 } of files) this.#byHash.set(sha256, file);
    this.#byHash.set(whole, text);
    return parts.every((part) => typeof part === "string") ? text : parts;
  }
}
