import { completeMention } from "../../runtime/attachments/mentions.js";
import type { Session } from "../../runtime/session.js";
import { COMMANDS, listNames } from "./commands.js";

/** What could replace the end of the line, and that end. */
type Completion = [completions: string[], typed: string];

/** Completes a command or a skill, the argument of a command, or an `@PATH`. */
export function complete(line: string, session: Session): Completion {
  const choose = (choices: string[], typed: string): Completion => [choices.filter((each) => each.startsWith(typed)), typed];
  if (/^\/\S*$/.test(line)) return choose(listNames(session), line);
  const [, name = "", typed = ""] = /^(\/\S+) +(\S*)$/.exec(line) ?? [];
  const choices = COMMANDS[name]?.listArguments?.(session);
  return choices ? choose(choices, typed) : (completeMention(line, session.mentionContext) ?? [[], line]);
}
