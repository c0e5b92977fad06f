// The encoding, line ends and byte order mark of a file that a tool reads or replaces.
const BOM = "\ufeff";

export const describeInvalidText = (path: string): string =>
  `${path} is not valid UTF-8: \ufffd stands for the bytes that are not. ` +
  "edit keeps them, but cannot match them; write would lose them.";

const removeFormat = (text: string): string => text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");

/** Gives `text` the byte order mark and the most frequent line end of `old`, unless they are all that it changes. */
export function keepFormat(old: string, text: string): string {
  if (!text || old.includes("\0") || removeFormat(old) === removeFormat(text)) return text;
  const lineEnds = old.split("\n").length - 1;
  const crlfs = old.split("\r\n").length - 1;
  const converted = lineEnds ? text.replace(/\r?\n/g, crlfs > lineEnds / 2 ? "\r\n" : "\n") : text;
  return old.startsWith(BOM) && !text.startsWith(BOM) ? BOM + converted : converted;
}
