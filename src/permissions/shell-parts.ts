import type { Command, Redirected, Redirection } from "unbash";
import { isObject } from "../util/json.js";

/** One simple command of a script. */
interface Part {
  /** The whole command, with quotes taken off. An `allow` rule must match this text. */
  whole: string;
  /** Other ways to spell the command, as without `sudo`, `X=1` or leading options. A rule that forbids need match only one. */
  spellings: string[];
}

export const WRAPPERS = /^(sudo|doas|env|command|builtin|exec|time|nice|nohup|setsid|timeout|stdbuf|xargs|watch|flock)$/;
const FIND_ACTIONS = /^-(exec|ok)(dir)?$/;
const SHELLS = /^((ba|da|z|k)?sh)$/;
const MAX_WRAPPED_WORDS = 12;
const MAX_OVERLAPPING_ACTIONS = 20;
const MAX_SCRIPT_DEPTH = 5;

const baseName = (word: string): string => word.slice(word.lastIndexOf("/") + 1);

/** `2>&1` and `>/dev/null` touch nothing. */
function describeRedirects(redirects: readonly Redirection[]): string[] {
  return redirects.flatMap((redirect) => {
    if (redirect.type !== "Redirect") return [];
    const target = redirect.target?.value ?? "";
    const isHarmless = target === "/dev/null" || (redirect.operator.endsWith("&") && /^(\d+|-)$/.test(target));
    return isHarmless ? [] : `${redirect.operator} ${target}`;
  });
}

/** The options of git that take the next word as their value. For other programs this is unknown, so both readings count. */
const GIT_VALUE_OPTIONS = /^(-C|-c|--(git-dir|work-tree|namespace|config-env|attr-source|super-prefix|shallow-file))$/;
/** Each spelling is a copy of the command, so only this many are made from each end of the options. */
const MAX_SPELLINGS = 16;

/** Lists the command with more and more of its leading options left out: `git -C . push` gives `git push`. */
function skipLeadingOptions([program = "", ...args]: string[]): string[][] {
  // This set grows while it is iterated. It holds the positions at which an option or the subcommand may start.
  const starts = new Set([0]);
  for (const at of starts) {
    const word = args[at] ?? "";
    // An option may also start with `+`, as in `cargo +nightly publish`.
    if (!/^[-+]./.test(word)) continue;
    const takesValue = /(^|\/)git$/.test(program) ? GIT_VALUE_OPTIONS.test(word) : undefined;
    if (takesValue !== true) starts.add(at + 1);
    if (takesValue ?? (word !== "--" && !word.includes("="))) starts.add(at + 2);
  }
  const found = [...starts].filter((at) => at > 0 && at < args.length);
  const kept = found.filter((_, index) => index < MAX_SPELLINGS || index >= found.length - MAX_SPELLINGS);
  return kept.map((at) => [program, ...args.slice(at)]);
}

/** Lists the command itself, and, behind a wrapper, each word at which the real command might start. */
function listCommandStarts(words: string[]): string[][] {
  const count = WRAPPERS.test(baseName(words[0] ?? "")) ? MAX_WRAPPED_WORDS : 1;
  return words.slice(0, count).map((word, index) => [baseName(word), ...words.slice(index + 1)]);
}

/** Lists the commands that `find` runs. */
function listFindActions([name, ...args]: string[]): string[][] {
  if (name !== "find") return [];
  const starts = args.flatMap((arg, index) => (FIND_ACTIONS.test(arg) ? [index] : []));
  return starts.map((start, index) => {
    // Actions that are not closed overlap, which would take quadratic time and memory.
    const rest = args.slice(start + 1, starts[index + MAX_OVERLAPPING_ACTIONS]);
    const end = rest.findIndex((word) => word === ";" || word === "+");
    return end < 0 ? rest : rest.slice(0, end);
  });
}

/** Returns what a here-document or a here-string gives a command to read. */
function readHereDocument(redirect: Redirection): string[] {
  if (redirect.type === "HereDoc") return [redirect.body.text];
  return redirect.type === "HereString" ? [redirect.target?.value ?? ""] : [];
}

function listInnerScripts([name = "", ...args]: string[], input: string[]): string[] {
  const operands = (words: string[]): string[] => words.filter((word) => !/^[-+]/.test(word));
  if (name === "eval") return [args.join(" ")];
  // A lone operand of trap is a signal, not a script.
  if (name === "trap") return operands(args).length > 1 ? operands(args).slice(0, 1) : [];
  if (!SHELLS.test(name)) return [];
  const flag = args.findIndex((arg) => /^-[a-z]+$/.test(arg) && arg.includes("c"));
  if (flag >= 0) return operands(args.slice(flag + 1)).slice(0, 1);
  // With a file to run, what a shell reads is data.
  const hasFile = operands(args.filter((_, index) => !/^[-+][a-z]*o$/.test(args[index - 1] ?? ""))).length > 0;
  return hasFile && !args.includes("-s") ? [] : input;
}

/** Lists the commands of a script, those in substitutions and in the scripts that it hands to a shell too. */
export async function splitScript(script: string, depth = 0): Promise<{ parts: Part[]; isUnderstood: boolean }> {
  const { parse } = await import("unbash");
  const parts: Part[] = [];
  const inner: string[] = [];
  let isUnderstood = depth < MAX_SCRIPT_DEPTH;

  // The tree is built lazily, and serialising it is the library's way to visit all of it.
  JSON.stringify(parse(script), (_key, node: unknown) => {
    if (!isObject(node)) return node;
    if (Array.isArray(node.errors) && node.errors.length) isUnderstood = false;
    if (node.type === "Redirected") {
      parts.push(...describeRedirects((node as unknown as Redirected).redirects).map((whole) => ({ whole, spellings: [] })));
    }
    if (node.type !== "Command") return node;
    const { name, prefix, suffix } = node as unknown as Command;
    const assignments = prefix.flatMap((item) => (item.type === "Assignment" ? [item.text] : []));
    const args = suffix.flatMap((item) => (item.type === "Word" ? [item.value] : item.type === "Assignment" ? [item.text] : []));
    const words = name ? [name.value, ...args] : [];
    const redirects = [...prefix, ...suffix].filter((item) => item.type !== "Word" && item.type !== "Assignment");
    const starts = listCommandStarts(words).flatMap((start) => [start, ...listFindActions(start).flatMap(listCommandStarts)]);
    parts.push({
      whole: [...assignments, ...words, ...describeRedirects(redirects)].join(" "),
      spellings: [words, ...starts, ...[words, ...starts].flatMap(skipLeadingOptions)].map((each) => each.join(" ")),
    });
    inner.push(...starts.flatMap((start) => listInnerScripts(start, redirects.flatMap(readHereDocument))));
    return node;
  });

  for (const text of isUnderstood ? inner : []) {
    const found = await splitScript(text, depth + 1);
    for (const part of found.parts) parts.push(part);
    isUnderstood &&= found.isUnderstood;
  }
  // What cannot be parsed is still split roughly, so that a denial is not lost with it.
  const rough = isUnderstood ? [] : script.split(/[;&|\n()`]+/).map((piece) => ({ whole: piece.trim(), spellings: [] }));
  return { parts: [...parts, ...rough], isUnderstood };
}
