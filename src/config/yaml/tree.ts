import type { Alias, Document, ParsedNode, YAMLMap, YAMLSeq } from "yaml";
import { isAlias, isMap, isScalar, isSeq, visit } from "yaml";
import { once } from "../../util/async.js";
import { quote } from "../../util/words.js";
import { type Place, type Problems, type Source, startOfFile } from "../diagnostic.js";
import { readBoolean, type Shape } from "../schema/shape.js";
import { Node, type Scalar } from "./node.js";
import { MAX_NESTING, parseYaml, TOO_DEEP } from "./syntax.js";

/** How much aliases may add to a file, in values; a long text counts as several. */
const ALIAS_BUDGET = 20_000;

const MAX_COMMENT = 2000;
/** The keys whose values are sentences, in which `#general` is more likely a word than the start of a comment. */
const PROSE_KEY = /^(task|system_prompt|text|description|title|approve|result|default|contains|not_contains|equals)$/;
/** Each pair matches a text that ends inside quotes or brackets, and a comment that closes them. */
const OPEN_PAIRS: [text: RegExp, comment: RegExp][] = [
  [/^[^"]*("[^"]*"[^"]*)*(?<=^|[\s=(])"[^"]*$/, /"/],
  [/^[^']*('[^']*'[^']*)*(?<=^|[\s=(])'[^']*$/, /(?<!\w)'|'(?!\w)/],
  [/\([^()]*$/, /^[^(]*\)/],
];

/** Whether the comment after a plain value, with the spaces before it, was meant as a part of that value. */
function isCut(text: string, comment: string, keys: string[], { types, choices, schema, isFree }: Shape): boolean {
  if (keys[0]?.startsWith("x-") || !(isFree || types.includes("string"))) return false;
  if (OPEN_PAIRS.some(([open, close]) => close.test(comment) && open.test(text))) return true;
  if (!/\p{L}/u.test(text) || readBoolean(text) !== undefined) return false;
  if (PROSE_KEY.test(keys.at(-1) ?? "") && /^ #(?!TODO|FIXME|NOTE)\S/.test(comment)) return true;
  // A name, a choice or a duration never holds a number such as `#12`.
  const isWord = choices.length > 0 || schema.title !== undefined || /^(provider|model|id|type)$/.test(keys.at(-1) ?? "");
  return /^ #\d/.test(comment) && !isWord;
}

// Inside [ ] and { } a comma ends a plain value, so `[shell(a, b)]` and `{ description: Reads, then writes }` fall apart.
const MAX_PIECES = 20;

const plainSource = (node: unknown): string => (isScalar(node) && node.type === "PLAIN" && node.source) || "";

/** The items that belong to the one at `index`, if that opens a bracket which a later one closes. */
function restOfItem(items: ParsedNode[], index: number): ParsedNode[] {
  if (!/^[\w*-]+\([^)]*$/.test(plainSource(items[index]))) return [];
  const later = items.slice(index + 1, index + MAX_PIECES);
  return later.slice(0, later.findIndex((item) => /^[^(]*\)$/.test(plainSource(item))) + 1);
}

/** The keys that belong to the value at `index`: they have no colon, and the schema does not know them. */
function restOfValue(pairs: YAMLMap.Parsed["items"], index: number, shape: Shape): ParsedNode[] {
  if (shape.isFree || pairs[index + 1]?.value !== null || !plainSource(pairs[index]?.value)) return [];
  const later = pairs.slice(index + 1, index + MAX_PIECES);
  const end = later.findIndex(({ key, value }) => value !== null || !plainSource(key) || shape.keys.includes(plainSource(key)));
  return later.slice(0, end < 0 ? undefined : end).map(({ key }) => key);
}

class TreeTooLargeError extends Error {}

/** YAML has more scalars than JSON: dates, bytes, `.inf` and `.nan`. */
const isJsonScalar = (value: unknown): value is Scalar =>
  value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);

/** Resolves all aliases in one walk. The library would walk the document for each. */
function resolveAliases(document: Document.Parsed): Map<Alias, ParsedNode | undefined> {
  const targets = new Map<Alias, ParsedNode | undefined>();
  const anchors = new Map<string, ParsedNode>();
  visit(document, {
    Node(_key, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
    },
  });
  return targets;
}

/** Turns a YAML document into nodes, with aliases and merge keys expanded and scalars read as the schema expects. */
class TreeBuilder {
  readonly #targets = once(() => resolveAliases(this.document));
  #aliases: Place[] = [];
  #budget = ALIAS_BUDGET;
  /** The keys that lead to the value that is being built. */
  readonly #keys: string[] = [];

  constructor(
    private readonly document: Document.Parsed,
    private readonly source: Source,
    private readonly problems: Problems,
  ) {}

  build(yaml: ParsedNode, shape: Shape, depth: number): Node {
    const place = this.#locate(yaml);
    const outermost = this.#aliases[0];
    if (outermost) this.#budget -= 1 + (isScalar(yaml) ? String(yaml.value).length / 100 : 0);
    if (outermost && this.#budget < 0) this.#abort(outermost, "aliases make this file too large", "write out what is needed");
    if (depth > MAX_NESTING)
      this.#abort(outermost ?? place, TOO_DEEP, "flatten it; an alias cannot be used inside its own anchor");
    if (yaml.tag && !yaml.tag.startsWith("tag:yaml.org")) return this.#needsQuotes(this.#tagPlace(yaml.tag, place), "a tag");
    if (isAlias(yaml)) return this.#expand(yaml, place, shape, depth);
    if (isMap(yaml) && this.source.text.startsWith("{{", place.start)) return this.#needsQuotes(place, "a mapping");
    if (isMap(yaml)) return new Node(this.#entries(yaml as YAMLMap.Parsed, shape, depth), place);
    if (isSeq(yaml)) return new Node(this.#items(yaml as YAMLSeq.Parsed<ParsedNode>, shape, depth), place);
    if (yaml.source === "~" && yaml.value === null && shape.types.includes("string")) return this.#needsQuotes(place, "null");
    const written = yaml.source ?? "";
    if (yaml.type === "PLAIN") this.#checkEnd(place, written, shape);
    const value = isJsonScalar(yaml.value) ? yaml.value : written;
    return Object.assign(new Node(shape.read(value, written), place), { written });
  }

  #items({ items, flow }: YAMLSeq.Parsed<ParsedNode>, shape: Shape, depth: number): Node[] {
    const nodes: Node[] = [];
    for (let index = 0; index < items.length; index++) {
      const item = items[index] as ParsedNode;
      const rest = flow ? restOfItem(items, index) : [];
      nodes.push(this.#rejoin(item, rest) ?? this.build(item, shape.item, depth + 1));
      index += rest.length;
    }
    return nodes;
  }

  #entries(yaml: YAMLMap.Parsed, shape: Shape, depth: number): Map<string, Node> {
    const own = new Map<string, Node>();
    let merged: [string, Node][] = [];
    let next = 0;
    for (const [index, { key, value }] of yaml.items.entries()) {
      if (index < next) continue;
      const keyPlace = key?.range ? this.#locate(key) : this.#locate(yaml as ParsedNode);
      if (!isScalar(key)) {
        this.problems.error(keyPlace, "syntax", "a key must be plain text", "quote a value that starts with { or [");
        continue;
      }
      const name = key.source ?? "";
      if (name === "<<" && key.type === "PLAIN" && value) {
        const bases = (isSeq(value) ? (value.items as ParsedNode[]) : [value]).map((base) => this.build(base, shape, depth + 1));
        const wrong = bases.find((base) => !(base.value instanceof Map));
        if (wrong) this.problems.error(wrong.place, "syntax", "<< merges only mappings", "give it an alias of one: <<: *base");
        merged = [...bases.toReversed().flatMap((base) => base.entries), ...merged];
        continue;
      }
      if (own.has(name))
        this.problems.error(keyPlace, "duplicate-key", `the key ${quote(name)} is repeated`, "keep one of the two");
      const inner = shape.key(name);
      const rest = yaml.flow ? restOfValue(yaml.items, index, shape) : [];
      next = index + 1 + rest.length;
      this.#keys.push(name);
      const node = value ? (this.#rejoin(value, rest) ?? this.build(value, inner, depth + 1)) : new Node(null, keyPlace);
      this.#keys.pop();
      own.set(name, Object.assign(node, { keyPlace, removes: node.value === null && inner.types.includes("null") }));
    }
    return merged.length ? new Map([...merged, ...own]) : own;
  }

  #expand(alias: Alias, place: Place, shape: Shape, depth: number): Node {
    const target = this.#targets().get(alias);
    if (!target) return this.#needsQuotes(place, "an alias, and no anchor has that name");
    this.#aliases.push(place);
    const node = this.build(target, shape, depth + 1);
    this.#aliases.pop();
    return node;
  }

  #rejoin(first: ParsedNode, rest: ParsedNode[]): Node | undefined {
    const end = rest.at(-1)?.range[1];
    return end ? this.#needsQuotes({ ...this.#locate(first), end }, "several values, split at the commas") : undefined;
  }

  #checkEnd({ source, start, end }: Place, text: string, shape: Shape): void {
    const [whole, comment = ""] = /^[ \t]+(#[^\r\n]*)/.exec(source.text.slice(end, end + MAX_COMMENT)) ?? [];
    if (!whole || start === end || !isCut(text, whole, this.#keys, shape)) return;
    const [word = ""] = comment.split(/\s/);
    const at = end + whole.length - comment.length;
    const place = { source, start: at, end: at + word.length };
    const hint = `quote the whole value${word === "#" ? "" : "; for a comment, put a space after the #"}`;
    this.problems.error(place, "cut-text", `YAML reads ${word} as the start of a comment`, hint);
    this.problems.suppress({ source, start, end });
  }

  /** Reports the missing quotes, and continues as if they were there. */
  #needsQuotes(place: Place, readAs: string): Node {
    const written = this.source.text.slice(place.start, place.end);
    this.problems.error(place, "needs-quotes", `YAML reads ${written} as ${readAs}`, `quote it: ${quote(written)}`);
    this.problems.suppress(place);
    return Object.assign(new Node(written, place), { written });
  }

  /** The place of a tag includes the text that follows it on its line, as in `! grep TODO`. */
  #tagPlace(tag: string, { start, end }: Place): Place {
    const at = Math.max(0, this.source.text.lastIndexOf(tag, start));
    const isOneLine = start < end && !this.source.text.slice(at, end).includes("\n");
    return { source: this.source, start: at, end: isOneLine ? end : at + tag.length };
  }

  #locate({ range }: ParsedNode): Place {
    return { source: this.source, start: range?.[0] ?? 0, end: range?.[1] ?? 0 };
  }

  #abort(place: Place, message: string, hint: string): never {
    this.problems.error(place, "too-large", message, hint);
    throw new TreeTooLargeError();
  }
}

/** Reads a file whose top is a mapping. Returns undefined if the file cannot be parsed. `example` is used in the hint. */
export function readTree(source: Source, shape: Shape, example: string, problems: Problems): Node | undefined {
  const document = parseYaml(source, problems);
  if (!document) return undefined;
  try {
    const tree = document.contents ? new TreeBuilder(document, source, problems).build(document.contents, shape, 0) : undefined;
    if (tree?.value instanceof Map) return tree;
    const message = (tree?.value ?? null) === null ? "the file is empty" : "the file is not a mapping of keys to values";
    problems.error(startOfFile(source), "not-a-mapping", message, `start with ${example}`);
  } catch (error) {
    if (!(error instanceof TreeTooLargeError)) throw error;
  }
  return undefined;
}
