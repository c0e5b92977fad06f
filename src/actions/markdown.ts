// Makes a model's Markdown safe to post. The text is edited by position, so whatever is harmless stays byte for byte.
import type { Definition, Html, Nodes, Text } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import { decodeString } from "micromark-util-decode-string";
import { allowsEntry } from "../net/hosts.js";
import { orUndefined } from "../util/errors.js";

/** The names that a text may mention, and the hosts that it may link to. */
type Allowed = { mentions?: readonly string[]; links?: readonly string[] };
type Span = { start: number; end: number };

/** Without a `text` to replace it, the span becomes code. */
type Edit = Span & { text?: string };

/** One UTF-16 unit of what a reader sees, and the source that it comes from, which may be an escape or an entity. */
type Unit = Span & { text: string; node?: Text };

/** An edit can bring new Markdown to life, so the text is parsed again. A text that needs more rounds becomes code as a whole. */
const MAX_ROUNDS = 12;
const PARSING = {
  extensions: [gfm()],
  // The transforms find more addresses, but drop the positions of the text around them. ADDRESS finds those instead.
  mdastExtensions: gfmFromMarkdown().map((extension) => ({ ...extension, transforms: [] })),
};

const SOURCE_UNIT = /\\[!-/:-@[-`{-~]|&#?\w{1,32};|(?<![ \t])[ \t]*(?:\r\n?|\n)[ \t>]*|./gsu;
const MENTION = /(?<![a-z\d])@(\w[\w-]*(?:[./]\w[\w-]*)*)/gi;
const ADDRESS = /(?:(?:https?|ftp):\/\/|(?<![a-z\d])www\.)[^\s<]*[^\s<.,:;!?'")\]*_~]|(?<![a-z\d])www\./gi;
/** A path such as /usr/bin is no command. */
const COMMAND = /(?<=^|\n)\/[a-z][\w-]*(?![\w/-])/gi;
const CLOSING = new RegExp(
  String.raw`(?<![a-z\d])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)[\s:]*` +
    String.raw`(?:(?:[\w.-]+\/[\w.-]+)?[#!]|GH-|https?:\/\/\S+?\/(?:issues|pulls?)\/)\d+`,
  "gi",
);
const LETTER = String.raw`[[\p{L}\p{M}]--[\p{sc=Latin}\p{DI}]]`;
/** These invisible characters belong to an emoji, or join the letters of a script such as Persian. */
const JOINED = String.raw`\p{RGI_Emoji}|\p{Emoji}[\uFE0E\uFE0F]|(?<=${LETTER})[\u200C\u200D](?=${LETTER})`;
const INVISIBLE = new RegExp(String.raw`(${JOINED})|[[\p{DI}\p{Cc}\uFFF9-\uFFFB]--[\t\n\r]]`, "gv");

const locate = ({ position }: Nodes): Span => ({ start: position?.start.offset ?? 0, end: position?.end.offset ?? 0 });
const removeInvisible = (text: string): string => text.replace(INVISIBLE, "$1");
const listNodes = (node: Nodes): Nodes[] => [node, ...("children" in node ? node.children.flatMap(listNodes) : [])];
const listBacktickRuns = (text: string): number[] => (text.match(/`+/g) ?? []).map((run) => run.length);

function isAllowedLink(address: string, { links = [] }: Allowed): boolean {
  // A browser and a renderer disagree about backslashes and blanks, and so about the host.
  if (/\\|^\s|[\t\r\n]/.test(address)) return false;
  if (!/^([a-z][a-z\d+.-]*:|\/\/)/i.test(address)) return true;
  const url = orUndefined(() => new URL(address.replace(/^\/\//, "https://")));
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) return false;
  return allowsEntry(links, `${url.hostname}:${url.port || (url.protocol === "http:" ? 80 : 443)}`);
}

/** Finds the edits of one round. */
class Round {
  readonly #nodes: Nodes[];
  readonly #definitions = new Map<string, Definition>();
  /** The labels that references use. That of a footnote begins with `^`. */
  readonly #used = new Set<string>();

  constructor(
    private readonly source: string,
    private readonly allowed: Allowed,
  ) {
    this.#nodes = listNodes(fromMarkdown(source, PARSING));
    for (const node of this.#nodes.toReversed()) {
      if (node.type === "definition") this.#definitions.set(node.identifier, node);
      if (node.type === "linkReference") this.#used.add(node.identifier);
      if (node.type === "footnoteReference") this.#used.add(`^${node.identifier}`);
    }
  }

  /** Returns the edited text. Removals have rounds of their own and go first, since they can join words. */
  rewrite(): string {
    const removals = this.#findInvisible();
    const html = this.#nodes.flatMap((node) => (node.type === "html" ? this.#editHtml(node) : []));
    const edits = removals.length ? removals : html.length ? html : this.#nodes.flatMap((node) => this.#findLive(node));
    const texts = this.#nodes.filter(({ type }) => type === "text").map((node) => this.#read(locate(node)));
    const strays = listBacktickRuns(texts.join(" "));
    let result = "";
    let done = 0;
    for (const edit of edits.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (edit.start < done) continue;
      result += this.source.slice(done, edit.start);
      done = edit.end;
      // A backtick beside the code would become a part of its fence, and a backslash would escape the fence.
      const [before, after] = [/[`\\]/.test(result.slice(-1)) ? " " : "", this.source[done] === "`" ? " " : ""];
      result += edit.text ?? before + toCode(this.#read(edit), strays) + after;
    }
    return result + this.source.slice(done);
  }

  #read({ start, end }: Span): string {
    return this.source.slice(start, end);
  }

  #findInvisible(): Edit[] {
    const code = this.#nodes.filter(({ type }) => type === "code" || type === "inlineCode").map(locate);
    const removeEntity = (entity: string): string => (removeInvisible(decodeString(entity)) ? entity : "");
    return [...code, { start: this.source.length }].flatMap(({ start: end }, index) => {
      const gap = { start: code[index - 1]?.end ?? 0, end };
      const text = removeInvisible(this.#read(gap)).replace(/(?<!\\)&#?\w{1,32};/g, removeEntity);
      return text === this.#read(gap) ? [] : { ...gap, text };
    });
  }

  /** Only a tag at the start of a line is escaped. The rest then parses as Markdown, so that code within the HTML stays as it is. */
  #editHtml(node: Html): Edit {
    const { start } = locate(node);
    const source = this.#read(locate(node));
    const comment = /^[ \t]*<!(?=--).*?-->/s.exec(source)?.[0];
    if (comment) return { start, end: start + comment.length, text: "" };
    const [prose = ""] = source.split(/`|~~~/);
    return { start, end: start + prose.length, text: prose.replace("<", "&lt;").replace(/^([ \t]*)<(?!!--)/gm, "$1&lt;") };
  }

  #findLive(node: Nodes): Edit[] {
    const span = locate(node);
    switch (node.type) {
      case "image":
      case "imageReference":
        return [span];
      case "link":
        // A bare e-mail address shows all that it is, and leads to no host.
        return isAllowedLink(node.url, this.allowed) || node.url === `mailto:${this.#read(span)}` ? [] : [span];
      case "linkReference":
        return isAllowedLink(this.#definitions.get(node.identifier)?.url ?? "", this.allowed) ? [] : [span];
      // A definition that nothing uses is not rendered, so it hides text as a comment does.
      case "definition": {
        const isUsed = this.#used.has(node.identifier) && this.#definitions.get(node.identifier) === node;
        return isUsed && isAllowedLink(node.url, this.allowed) ? [] : [span];
      }
      case "footnoteDefinition":
        return this.#used.has(`^${node.identifier}`) ? [] : [{ start: span.start, end: span.start, text: "\\" }];
      case "text":
        return this.#findInText(node);
      case "paragraph":
      case "heading":
      case "tableCell":
        return findMatches(this.#listUnits(node), CLOSING);
      default:
        return [];
    }
  }

  #findInText(node: Text): Edit[] {
    const mentions = this.allowed.mentions?.map((each) => each.replace(/^@/, "").toLowerCase());
    const units = this.#listUnits(node);
    const text = units.map((unit) => unit.text).join("");
    // The text of an address that is itself a link holds no mention.
    const isLinked =
      text.match(ADDRESS)?.[0] === text && this.#nodes.some((each) => each.type === "link" && each.children[0] === node);
    // Where an address is no link, a renderer may still link another address within it.
    const isAllowedAddress = (address: string): boolean =>
      isAllowedLink(address.replace(/^www/i, "http://$&"), this.allowed) &&
      (isLinked || address.replace(/^.*?\./, "").search(ADDRESS) < 0);
    const isLineStart = (start: number): boolean => !this.source.slice(this.source.lastIndexOf("\n", start) + 1, start).trim();
    return [
      ...findMatches(units, ADDRESS, ([address]) => !isAllowedAddress(address)),
      ...findMatches(units, MENTION, ([, name = ""]) => !isLinked && !mentions?.includes(name.toLowerCase())),
      ...findMatches(units, COMMAND).filter(({ start }) => isLineStart(start)),
    ];
  }

  #listUnits(node: Nodes): Unit[] {
    if ("children" in node) return node.children.flatMap((child) => this.#listUnits(child));
    const span = locate(node);
    if (node.type !== "text") return [{ ...span, text: node.type === "break" ? "\n" : "`" }];
    return [...this.#read(span).matchAll(SOURCE_UNIT)].flatMap(({ 0: written, index }) => {
      const start = span.start + index;
      const seen = /[\r\n]/.test(written) ? "\n" : written.length > 1 ? decodeString(written) : written;
      return seen.split("").map((text) => ({ start, end: start + written.length, text, node }));
    });
  }
}

/** Returns the source of each match that is live. A match that crosses markup, as `**Fixes** #1` does, is cut to its first part. */
function findMatches(units: Unit[], pattern: RegExp, isLive = (_match: RegExpExecArray) => true): Span[] {
  const text = units.map((unit) => unit.text).join("");
  return [...text.matchAll(pattern)].filter(isLive).flatMap((match) => {
    const [first, ...rest] = units.slice(match.index, match.index + match[0].length);
    const last = rest.findLast((unit) => unit.node === first?.node && unit.text.trim()) ?? first;
    return first && last ? { start: first.start, end: last.end } : [];
  });
}

/** `strays` are the lengths of the runs of backticks that close nothing. One of them could pair with a fence of its length. */
function toCode(text: string, strays: number[]): string {
  const taken = new Set([...strays, ...listBacktickRuns(text)]);
  let fence = "`";
  while (taken.has(fence.length)) fence += "`";
  const padding = /^`|`$/.test(text) ? " " : "";
  return `${fence}${padding}${text}${padding}${fence}`;
}

function toCodeBlock(text: string): string {
  const fence = "`".repeat(listBacktickRuns(text).reduce((most, length) => Math.max(most, length + 1), 3));
  return `${fence}\n${removeInvisible(text)}\n${fence}`;
}

/**
 * Turns mentions, words that close an issue, commands, images and links into code, unless they are allowed. It removes HTML
 * comments and invisible characters, and turns other HTML into text. A text that is safe is returned as it is.
 */
export function makeMarkdownSafe(markdown: string, allowed: Allowed): string {
  let text: string | undefined = markdown;
  for (let round = 0; round < MAX_ROUNDS && text !== undefined; round++) {
    // The parser does not count a byte order mark, so all positions behind one would be wrong.
    const source: string = text.replace(/^\uFEFF+/, "");
    // Markup that is nested thousands of levels deep overflows the stack.
    text = orUndefined(() => new Round(source, allowed).rewrite());
    if (text === source) return text;
  }
  return toCodeBlock(markdown);
}
