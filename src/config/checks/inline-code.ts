// Finds the code in an argument list such as `[bash, -c, CODE]`, where a value that is filled in would run.
import path from "node:path";

interface Interpreter {
  program: RegExp;
  codeOption: RegExp;
}

const SHELL: Interpreter = { program: /^(ba|da|z|k)?sh$/, codeOption: /^-[a-zA-Z]*c[a-zA-Z]*$/ };
const INTERPRETERS: Interpreter[] = [
  SHELL,
  { program: /^python[\d.]*$/, codeOption: /^-[a-zA-Z]*c$/ },
  { program: /^node$/, codeOption: /^(-[ep]|-pe|--eval|--print)$/ },
  { program: /^(perl|ruby)$/, codeOption: /^-[alnpw]*[eE]$/ },
];

const OPTION = /^[-+][\w-]*(=|$)/;
const SCRIPT_FILE = /\.(sh|py|[cm]?[jt]s|pl|rb)$/;
const PRELOAD_OPTION = /^(-r|--require|--import)$/;

/** Whether the word after `previous` is a script or a module. What follows it are its own arguments. */
function endsOptions(word: string, previous: string): boolean {
  if (OPTION.test(word) || PRELOAD_OPTION.test(previous)) return false;
  return !OPTION.test(previous) || previous === "-m" || SCRIPT_FILE.test(word);
}

function findAfter(words: string[], programAt: number, interpreter: Interpreter): number {
  for (let at = programAt + 1; at < words.length; at++) {
    const [previous = "", word = ""] = words.slice(at - 1);
    if (endsOptions(word, previous)) break;
    if (!interpreter.codeOption.test(word)) continue;
    if (interpreter !== SHELL) return at + 1 < words.length ? at + 1 : -1;
    // A shell takes more options between `-c` and the code, such as `-o pipefail`.
    return words.findIndex((each, index) => index > at && !OPTION.test(each) && !/^[-+][a-z]*o$/i.test(words[index - 1] ?? ""));
  }
  return -1;
}

/** The index of the argument that is code, or -1. The interpreter may follow another program, such as `env`. */
export function findInlineCode(words: string[]): number {
  for (const [at, word] of words.entries()) {
    const interpreter = INTERPRETERS.find(({ program }) => program.test(path.basename(word)));
    const codeAt = interpreter ? findAfter(words, at, interpreter) : -1;
    if (codeAt >= 0) return codeAt;
  }
  return -1;
}
