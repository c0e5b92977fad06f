// What a line at the chat's prompt means.
import type { Skill } from "../../core/skill.js";

export type Line =
  { kind: "message"; skill?: Skill } | { kind: "command"; name: string; argument: string } | { kind: "unknown"; name: string };

/** A second slash makes it a path, and `/*` starts a comment. */
const SLASH_WORD = /^( *)(\/(?:[^\s/*][^\s/]*)?)(?:\s+([\s\S]*))?$/;

/** A command comes before a skill of the same name. */
export function parseLine(text: string, commands: readonly string[], skills: readonly Skill[]): Line {
  const [, indent, word, argument = ""] = SLASH_WORD.exec(text) ?? [];
  if (!word) return { kind: "message" };
  const name = word.toLowerCase();
  if (commands.includes(name)) return { kind: "command", name, argument };
  const skill = skills.find((each) => `/${each.name.toLowerCase()}` === name);
  return skill || indent ? { kind: "message", skill } : { kind: "unknown", name: word };
}
