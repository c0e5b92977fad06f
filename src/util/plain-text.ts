// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are what this file takes out
const SEQUENCES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-~]/g;
/** All controls but tab and newline, and the marks that make text read in another order than it has. */
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

export const removeEscapeSequences = (text: string): string => text.replace(SEQUENCES, "");

/** Makes text from a model, a tool or a file safe for a terminal. No escape character is left, even outside a sequence. */
export function plainText(text: string): string {
  return removeEscapeSequences(text).replace(CONTROLS, "");
}

/**
 * Makes text safe for a terminal by escaping controls, and removes nothing. A person can judge all of it, and JSON
 * keeps its value.
 */
export function visibleText(text: string): string {
  return text.replace(CONTROLS, escaped);
}

export const oneLine = (text: string): string => plainText(text).replace(/\s+/g, " ").trim();

export function shorten(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1).toWellFormed()}…` : text;
}

/** Returns a script as it is, and joins a list of arguments with spaces. It quotes nothing, so never run the result. */
export const formatCommand = (run: string | readonly string[]): string => [run].flat().join(" ");

export const firstLine = (text: string): string => text.split("\n", 1)[0] ?? "";
