/**
 * The URL parser is of no use here: a value may hold several URLs, or a password whose `@` or `/` is not escaped.
 * `:5432/` is a port.
 */
const LOGIN = /(\/\/[^\s:/[]{0,256}:)(?!\d*[/?#,]\S*\/\/|\d+[/?#])(\S{1,4096}?)(@)(?=[^\s@/]{0,256}(?:[/?#,\s]|$))/g;
const PARAMETER = /([?&;]password=)([^\s&;#]+)()/gi;

/** The passwords of the URLs in a text, each with the part of its URL that marks it as one. */
export function findUrlPasswords(text: string): { before: string; password: string; after: string }[] {
  if (!text.includes("://")) return [];
  const matches = [...text.matchAll(LOGIN), ...text.matchAll(PARAMETER)];
  return matches.map(([, before = "", password = "", after = ""]) => ({ before, password, after }));
}
