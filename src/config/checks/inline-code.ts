// Finds the code in an argument list such as `[bash, -c, CODE]`, where a value that is filled in would run.
import path from "node:path";
import type { Node } from "../yaml/node.js";

const SHELL = /^((ba|da|a|z|m?k|fi|t?c)?sh)$/;
const POWERSHELL = /^(pwsh|powershell)$/;
const AWK = /^[gmn]?awk$/;
/** Each program, with the options that are followed by code. The code may also be attached, as in `--eval=CODE`. */
const CODE_OPTIONS: [program: RegExp, option: RegExp][] = [
  [SHELL, /^(-[a-zA-Z]*c[a-zA-Z]*|--command)$/],
  [/^env$/, /^(-S|--split-string=?)/],
  [/^(python|pypy)[\d.]*$/, /^-[bBdEiIOPqsSuvx]*c/],
  [/^(node|nodejs|bun|tsx|ts-node)$/, /^(-(e|p|pe)$|--(eval|print)(=|$))/],
  [/^deno$/, /^eval$/],
  [/^(perl|ruby)[\d.]*$/, /^-[alnpsw\d]*[eE]/],
  [/^php[\d.]*$/, /^-r/],
  [/^(lua[\d.]*|luajit|Rscript|julia|osascript)$/, /^-e$/],
  [POWERSHELL, /^-c(ommand)?$/i],
  [/^(su|npx)$/, /^(-c$|--(command|call)(=|$))/],
];

/** These programs start the command that follows them, after their own options and numbers. */
const WRAPPER = /^(command|env|exec|nice|nohup|stdbuf|time|timeout|busybox|sudo|setsid|\w+=.*|-.*|[\d.]+[smhd]?)$/;
/** These options of such a program are followed by a name, as in `env -u NAME` and `timeout -s KILL`. */
const WRAPPER_OPTION = /^(-[uCsa]|--(unset|chdir|signal|user))$/;
const SSH_TAKES_VALUE = /^-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]$/;
/** These settings after `-o` hold a command for a shell. */
const SSH_COMMAND_SETTING = /^(-o)?(proxy|remote|local|knownhosts)command/i;
export const QUOTE_FOR_SSH = `the remote shell reads it again, so quote it in a script: ssh HOST cat "$(printf %q "$VALUE")"`;

const OPTION = /^[-+][\w-]*(=|$)/;
const SCRIPT_FILE = /\.(sh|py|[cm]?[jt]s|pl|rb|php|lua|R|jl|ps1)$/;
const PRELOAD_OPTION = /^(-r|--require|--import)$/;

/** Whether the word after `previous` is a script or a module. What follows it are its own arguments. */
function endsOptions(word: string, previous: string): boolean {
  if (word.startsWith("-") || OPTION.test(word) || PRELOAD_OPTION.test(previous)) return false;
  return !OPTION.test(previous) || previous === "-m" || SCRIPT_FILE.test(word);
}

/** The first word after `start` that is neither an option nor the value of one that matches `takesValue`. */
function findOperand(words: string[], start: number, takesValue: RegExp): number[] {
  const at = words.findIndex((word, index) => index > start && !/^[-+]/.test(word) && !takesValue.test(words[index - 1] ?? ""));
  return at < 0 ? [] : [at];
}

function findCodeOf(words: string[], programAt: number): number[] {
  const program = path.basename(words[programAt] ?? "");
  if (AWK.test(program)) return words.includes("-f", programAt) ? [] : findOperand(words, programAt, /^-[Fv]$/);
  const [, option] = CODE_OPTIONS.find(([name]) => name.test(program)) ?? [];
  const found: number[] = [];
  for (let at = programAt + 1; option && at < words.length; at++) {
    const [previous = "", word = ""] = words.slice(at - 1);
    const [flag] = option.exec(word) ?? [];
    if (flag === undefined && endsOptions(word, previous) && program !== "su") break;
    if (flag === undefined) continue;
    // A shell takes more options between `-c` and the code, such as `-o pipefail`.
    if (SHELL.test(program)) return findOperand(words, at, /^[-+][a-z]*o$/i);
    // PowerShell joins all the remaining words.
    if (POWERSHELL.test(program)) return [...words.keys()].slice(at + 1);
    found.push(flag === word ? ++at : at);
    // Python gives the words after its code to that code, while Perl and others take several pieces.
    if (program.startsWith("py")) break;
  }
  return found;
}

/** Returns the index of the program that a command runs, behind wrappers such as `env` and `timeout`. */
export function findProgram(words: string[]): number {
  const names = words.map((word) => word.replace(/^\/.*\//, ""));
  return names.findIndex((name, at) => !WRAPPER.test(name) && !WRAPPER_OPTION.test(names[at - 1] ?? ""));
}

/** Lists the arguments that `ssh` gives to a shell. It joins the words after the host into one command, without quoting them. */
export function findRemoteCode(items: Node[]): Node[] {
  const words = items.map(({ text }) => text);
  const names = words.map((word) => path.basename(word));
  // Elsewhere the word is usually data, as in `journalctl -u ssh` and `rsync -e ssh`.
  const first = findProgram(words);
  const start = names[first] === "sshpass" ? names.indexOf("ssh") : first;
  if (!/^(auto)?ssh$/.test(names[start] ?? "")) return [];
  const [host = words.length] = findOperand(words, start, SSH_TAKES_VALUE);
  // More options may follow the host, unless `--` ends them.
  const hasEnded = words[host - 1] === "--" || words[host + 1] === "--";
  const [command = words.length] = hasEnded ? [host + 1] : findOperand(words, host, SSH_TAKES_VALUE);
  return items.filter(({ text }, at) => at >= command || SSH_COMMAND_SETTING.test(text));
}

/** Lists the arguments that are code on this machine. The interpreter may follow another program, such as `env`. */
export function findInlineCode(items: Node[]): Node[] {
  const words = items.map(({ text }) => text);
  return words.flatMap((_, at) => findCodeOf(words, at)).flatMap((at) => items[at] ?? []);
}
