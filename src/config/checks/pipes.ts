// Under `pipefail`, a reader that stops early makes its writer fail. `if cmd | grep -q x` can then be false although it matched.
import path from "node:path";
import type { Command, ParsedScript, Pipeline, SyntaxNode } from "unbash";
import { isObject } from "../../util/json.js";
import type { Problems } from "../diagnostic.js";
import type { Node } from "../yaml/node.js";
import { findProgram } from "./inline-code.js";

/** These programs read all that is left of their input, as in `{ head -1; sort; }`. */
const READS_ALL = /^(cat|sort|tail|tee|wc|uniq|sed|awk|cut)$/;
const GREP = /^([efgz]?grep|rg)$/;
/** The letters of a short option end at the first one that takes a value. */
const QUIET = /^(--quiet$|--silent$|-[^-efmABCdD]*q)/;
const MAX_COUNT = /^(--max-count|-[^-efABCdD]*m)/;
const TAKES_VALUE = /^(--regexp|--file|-[^-efmABCdD]*[ef])$/;

/** The bodies of the functions that a script defines, by their names. */
type Functions = Map<string, SyntaxNode>;

const isNode = (value: unknown): value is SyntaxNode => isObject(value) && typeof value.type === "string";

function listWords({ name, suffix }: Command): string[] {
  const words = [name, ...suffix].flatMap((word) => (word?.type === "Word" ? word.value : []));
  const start = findProgram(words);
  return [path.basename(words[start] ?? ""), ...words.slice(start + 1)];
}

/** Lists the commands that may read the input of this one, which may be a group, in the order in which they run. */
function listReaders(node: SyntaxNode | undefined, functions: Functions): string[][] {
  const inside = (...nodes: (SyntaxNode | undefined)[]): string[][] => nodes.flatMap((each) => listReaders(each, functions));
  if (node?.type === "Subshell" || node?.type === "BraceGroup") return inside(node.body);
  if (node?.type === "Statement" || node?.type === "Redirected") return inside(node.command);
  if (node?.type === "CompoundList" || node?.type === "AndOr") return inside(...node.commands);
  if (node?.type === "Pipeline") return inside(node.commands[0]);
  if (node?.type === "If") return inside(node.clause);
  if (node?.type !== "Command") return [];
  const body = functions.get(node.name?.value ?? "");
  return body ? listReaders(body, new Map()) : [listWords(node)];
}

/** Adds the words that make this command stop before its input has ended. One that reads the rest makes earlier stops harmless. */
function addEarlyStops(earlier: string[], [name = "", ...args]: string[]): string[] {
  if (READS_ALL.test(name)) return [];
  if (!GREP.test(name)) return name === "head" ? [...earlier, name] : earlier;
  const options = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const flags = options.filter((_, at) => !TAKES_VALUE.test(options[at - 1] ?? ""));
  return [...earlier, ...flags.filter((flag) => QUIET.test(flag) || MAX_COUNT.test(flag))];
}

/** Rewrites the pipe so that it keeps its meaning. `grep` without `-q` reads to the end, so a writer that fails still counts. */
function rewrite({ commands, operators }: Pipeline, at: number, stops: string[], source: string): string {
  const slice = (from: number, to: number): string => source.slice(commands[from]?.pos, commands.at(to)?.end);
  const [stop = ""] = stops;
  const rest = commands[at + 1] ? ` ${operators[at]} ${slice(at + 1, -1)}` : "";
  const isOnlyQuiet = stops.length === 1 && QUIET.test(stop) && !MAX_COUNT.test(stop);
  // `>/dev/null` would silence all of a group or a function.
  if (!isOnlyQuiet || commands[at]?.type !== "Command" || !slice(at, at).includes(` ${stop}`))
    return `${slice(at, at)} < <(${slice(0, at - 1)}${operators[at - 1] === "|&" ? " 2>&1" : ""})${rest}`;
  const others = /^(--|-q$)/.test(stop) ? "" : ` ${stop.replace("q", "")}`;
  return `${slice(0, at - 1)} ${operators[at - 1]} ${slice(at, at).replace(` ${stop}`, () => others)} >/dev/null${rest}`;
}

/** Lists each such pipe whose exit code decides a condition, with its rewrite. */
function findUnsafePipes(script: ParsedScript, text: string): Map<string, string> {
  const found = new Map<string, string>();
  const functions: Functions = new Map();
  const called = new Set<string>();

  function visit(node: unknown, decides: boolean, source: string): void {
    if (typeof node !== "object" || node === null) return;
    const visitAll = (inner: unknown, isCondition = decides): void => visit(inner, isCondition, source);
    if (!isNode(node)) for (const inner of Object.values(node)) visitAll(inner);
    else if (node.type === "Script") visit(node.commands, decides, node.source ?? source);
    else if (node.type === "AndOr")
      for (const command of node.commands) visitAll(command, decides || command !== node.commands.at(-1));
    else if (node.type === "Pipeline") {
      const isCondition = decides || node.prefixes.some(({ type }) => type === "Negation");
      const stops = node.commands.map((command) => listReaders(command, functions).reduce(addEarlyStops, []));
      const at = stops.findIndex((words, index) => isCondition && index > 0 && words.length);
      if (at > 0) found.set(source.slice(node.commands[0]?.pos, node.end), rewrite(node, at, stops[at] ?? [], source));
      visitAll(node.commands, isCondition);
    } else if (node.type === "Command" && node.name) {
      if (decides) called.add(node.name.value);
      // A command's exit code is its own, whatever became of the substitutions in its arguments.
      visitAll([node.prefix, node.name, node.suffix], false);
    } else {
      if (node.type === "Function") functions.set(node.name.value, node.body);
      const passesCode = node.type !== "TestCommand" && node.type !== "ProcessSubstitution";
      for (const [key, inner] of Object.entries(node)) visitAll(inner, key === "clause" || (decides && passesCode));
    }
  }

  // The library builds its tree lazily, and serialising it is the way to get all of it.
  visit(JSON.parse(JSON.stringify(script)), false, text);
  for (const name of called) visit(functions.get(name), true, text);
  return found;
}

/** Checks the scripts among these nodes. A list of arguments has no shell, and so no pipe. */
export async function checkPipes(scripts: (Node | undefined)[], problems: Problems): Promise<void> {
  for (const node of scripts) {
    if (typeof node?.value !== "string" || !node.value.includes("|") || !/\b(head|rg)\b|grep\b/.test(node.value)) continue;
    const { parse } = await import("unbash");
    for (const [pipe, rewritten] of findUnsafePipes(parse(node.value), node.value)) {
      const message = `scripts run under pipefail, where \`${pipe}\` can fail although it found what it looks for`;
      problems.error(node, "unsafe-pipe", message, `write: ${rewritten}`);
    }
  }
}
