// Finds the files that a message names with `@PATH`.
import fs from "node:fs";
import path from "node:path";
import { resolvePath } from "../../config/files.js";
import type { Attachment } from "../../core/attachments.js";
import { listFilesSync } from "../../tools/builtin/ripgrep.js";
import { isInside, readFolderNames, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { type AttachmentContext, AttachmentError, readAttachments } from "./attachments.js";

/** A relative path starts at the root or, if nothing is there, at the current folder. */
export type MentionContext = AttachmentContext & { root: string };

const CODE = /```[\s\S]*?(?:```|$)|`[^`\n]*`/g;
/** This skips the @ of an e-mail address, a URL or a diff. Chinese and Japanese put no space before it. */
const START = String.raw`(?<![\p{Script=Latin}\d_.+\-/\\@=%])@`;
const MENTION = new RegExp(String.raw`${START}(?:"([^"\n]+)"|([^\s@"]+))`, "gu");
const OPEN_MENTION = new RegExp(String.raw`${START}(?:"([^"\n]*)|([^\s@"]*))$`, "u");
/** This matches where a path may end although no space follows: at its last marks, or where a script without spaces begins. */
const POSSIBLE_END = /(?=[\p{P}>]+$)|(?=['’]s$)|(?<=\w)(?=\P{ASCII})|(?=\P{ASCII})(?=\p{P})/gu;
/** This matches a word that is clearly a path, unlike `@Override`, `@app.route("/")` or `@types/node`. */
const LOOKS_LIKE_PATH = /^(?:\.{1,2}|~)?\/.|^[^()]*\.[a-z][a-z\d]{0,3}$/;
const MAX_PATH_LENGTH = 1024;
const MAX_COMPLETIONS = 30;

const listLocations = (written: string, { root, cwd, home }: MentionContext): string[] =>
  [root, cwd].map((folder) => resolvePath(written, folder, home));

/** The path in a word that follows an @. It need not exist if it is clearly meant as one. */
function findPath(word: string, where: MentionContext): string | undefined {
  if (word.length > MAX_PATH_LENGTH) return undefined;
  const readings = [word, ...[...word.matchAll(POSSIBLE_END)].map(({ index }) => word.slice(0, index)).reverse()];
  const isFile = (written: string): boolean => listLocations(written, where).some((file) => tryStat(file)?.isFile());
  return readings.find(isFile) ?? (word.includes("(") ? undefined : readings.findLast((each) => LOOKS_LIKE_PATH.test(each)));
}

function locate(written: string, where: MentionContext): string {
  const file = listLocations(written, where).find(tryStat);
  if (!file) throw new AttachmentError(written, "there is no such file");
  const real = fs.realpathSync(file);
  // The agent may have made the link, to get a file that its sandbox hides.
  if (isInside(file, where.root) && !isInside(real, where.root))
    throw new AttachmentError(written, `it is a link to ${real}, which is outside the root`);
  return file;
}

/** Reads each file once. Rejects with an `AttachmentError`, or on abort. */
export async function readMentions(text: string, where: MentionContext, signal: AbortSignal): Promise<Attachment[]> {
  const mentions = [...text.replace(CODE, " ").matchAll(MENTION)];
  const paths = mentions.flatMap(([, quoted, word = ""]) => quoted ?? findPath(word, where) ?? []);
  return readAttachments(unique(paths.map((written) => locate(written, where))), where, signal);
}

/** Finds the root's files whose path holds the text, in any letter case. Those with it in their own name come first. */
function findByPart(part: string, root: string): string[] {
  const holds = (text: string): boolean => text.toLowerCase().includes(part.toLowerCase());
  const files = listFilesSync(root)
    .filter((file) => holds(file) && !/[\p{Cc}"]/u.test(file))
    .sort();
  return unique([...files.filter((file) => holds(path.basename(file))), ...files]).slice(0, MAX_COMPLETIONS);
}

/** Returns the ways to finish the mention at the end of a line, and that mention as it is so far. */
export function completeMention(line: string, where: MentionContext): [completions: string[], typed: string] | undefined {
  const match = OPEN_MENTION.exec(line);
  if (!match) return undefined;
  const written = match[1] ?? match[2] ?? "";
  const folder = written.slice(0, written.lastIndexOf("/") + 1);
  const start = written.slice(folder.length);
  const [paths = written ? findByPart(written, where.root) : []] = listLocations(folder || ".", where)
    .map((location) =>
      readFolderNames(location)
        .filter((name) => name.startsWith(start) && (start || !name.startsWith(".")) && !/[\p{Cc}"]/u.test(name))
        .map((name) => folder + name + (tryStat(path.join(location, name))?.isDirectory() ? "/" : "")),
    )
    .filter((found) => found.length);
  const needsQuotes = match[1] !== undefined || paths.some((each) => /[\s@]/.test(each));
  return [paths.map((each) => (needsQuotes ? `@"${each}${each.endsWith("/") ? "" : '"'}` : `@${each}`)), match[0]];
}
