// The prefixes that a person can allow with "always", such as `npm test*`.
import { unique } from "../util/json.js";
import { splitScript, WRAPPERS } from "./shell-parts.js";

/** After one of these words the next one still says what runs, as in `npm run build` and `gh pr view`. */
const GROUPS = /^(run|exec|x|dlx|compose|pr|issue|-m)$/;
/** These programs end many command lines, with arguments that differ each time and name no subcommand. */
const FILTERS = /^(cd|echo|grep|head|ls|sleep|tail|wc)$/;
const REDIRECTION = / \d*[<>&]*>\S* /;

/** Returns the program and its subcommand. Where those are unclear, as after an option, the prefix is the whole command. */
function findPrefix(command: string): string {
  const words = command.split(" ");
  const [program = "", second = ""] = words;
  const start = words.slice(0, FILTERS.test(program) ? 1 : GROUPS.test(second) ? 3 : 2);
  // A wrapper runs whatever follows it, so no prefix of it means one program.
  const runsAnything = WRAPPERS.test(program) || program === "eval" || program === "ssh";
  const isUnclear = runsAnything || REDIRECTION.test(command) || /[=<]/.test(start.join(" ")) || start.at(-1)?.startsWith("-");
  return isUnclear ? command : start.join(" ");
}

/** Returns a pattern for each command of the script, or none if a pattern could not say what is meant. */
export async function listPrefixes(script: string): Promise<string[]> {
  const { parts, isUnderstood } = await splitScript(script);
  const prefixes = unique(parts.map(({ whole }) => findPrefix(whole)));
  // A star or a substitution in a prefix would match more than the person has read, and a long one is no use.
  const isPlain = prefixes.every((prefix) => /^[^*$`\p{Cc}]{1,80}$/u.test(prefix));
  return isUnderstood && isPlain ? prefixes.map((prefix) => `${prefix}*`) : [];
}

/** Whether the patterns cover every command of the script. A prefix ends at a word, so `ls*` does not cover `lsof`. */
export async function hasPrefixes(script: string, patterns: string[]): Promise<boolean> {
  const { parts, isUnderstood } = await splitScript(script);
  const covers = (command: string): boolean =>
    // A redirection writes a file, which the person has allowed only if they saw it.
    REDIRECTION.test(command)
      ? patterns.includes(`${command}*`)
      : patterns.some((each) => `${command} `.startsWith(`${each.slice(0, -1)} `));
  return isUnderstood && parts.length > 0 && parts.every(({ whole }) => covers(whole));
}
