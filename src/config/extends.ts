import { dirname } from "node:path";
import { unique } from "../util/json.js";
import { removePastedKeys } from "./checks/pasted-keys.js";
import { warnOfForeignVariables } from "./checks/servers.js";
import { isException } from "./denials.js";
import { refusesForeignFile } from "./foreign-formats.js";
import type { Reader } from "./reader.js";
import { checkVersion } from "./schema/conform.js";
import { AGENT_FORMAT } from "./schema/formats.js";
import { Node } from "./yaml/node.js";
import { readTree } from "./yaml/tree.js";

/** These lists add up, so that a file cannot drop its base's restrictions by accident. */
const GUARDS = /^(permissions\.(deny|ask)|sandbox\.(hide|protect)|hooks\.(before|after)_tool|checks)$/;
/** The other keys that hold guards or bound an agent. Like a guard, each is removed only by a `null` that is written out. */
const BOUNDS =
  /^(sandbox(\.(root|read_only))?|permissions(\.(unattended|expires))?|hooks|limits(\.\w+)?|mcp\.[^.]+\.tools|actions\.[^.]+\.markdown)$/;
const NAMED_ENTRIES = ["inputs", "mcp"];
/** The key that a scalar is short for. */
const SHORT_FOR = new Map(Object.entries({ provider: "name", model: "id" }));
/** A shared base is read once for each path to it, so the count can grow exponentially. */
const MAX_FILES = 200;

const withValue = (node: Node, value: Node["value"]): Node => new Node(value, node.place, node.keyPlace);

/** Equal guards count once. But `$ODD_FILE_DIR/guard.sh` is another script in each folder. */
function identifyGuard(item: Node): string {
  const text = JSON.stringify(item.toJS());
  return text.includes("ODD_FILE_DIR") ? text + dirname(item.place.source.file) : text;
}

function mergeLists(base: Node | undefined, over: Node[], path: string): Node[] {
  if (!Array.isArray(base?.value) || !GUARDS.test(path)) return over.map((item) => merge(undefined, item, `${path}[]`));
  const all = [...base.value, ...over];
  // A `deny` rule that a base has too must stay the base's, where no later exception reaches it.
  if (path === "permissions.deny" && all.some(isException)) return unique(all);
  return [...new Map(all.map((item) => [identifyGuard(item), item])).values()];
}

function merge(base: Node | undefined, over: Node, path: string): Node {
  if (Array.isArray(over.value)) return withValue(over, mergeLists(base, over.value, path));
  if (!(over.value instanceof Map)) return over;

  const short = SHORT_FOR.get(path);
  const entries = new Map(short && typeof base?.value === "string" ? [[short, base]] : base?.entries);
  for (const [key, node] of over.value) {
    const inner = path ? `${path}.${key}` : key;
    // A key is also left empty when all that was under it is commented out.
    if (node.value === null && !node.written && entries.has(key) && (GUARDS.test(inner) || BOUNDS.test(inner))) continue;
    // A bare name that has nothing to remove declares an entry.
    if (NAMED_ENTRIES.includes(path) && node.removes && !node.written && !entries.has(key))
      entries.set(key, withValue(node, new Map()));
    else if (node.removes || (node.value === null && entries.has(key))) entries.delete(key);
    else entries.set(key, merge(entries.get(key), node, inner));
  }
  return withValue(over, entries);
}

/**
 * Merges an agent file with its bases, and lists the files that were read. Returns undefined if the file itself cannot be read.
 * If a base cannot, the others are still merged, so that their mistakes are reported too, and the tree keeps an empty `extends`.
 */
export function readExtended(file: string, reader: Reader, namedAt?: Node): { tree: Node; files: string[] } | undefined {
  const { problems } = reader;
  const files: string[] = [];

  /** The file's own tree comes last. */
  function readLayers(current: string, chain: string[], at?: Node): Node[] | undefined {
    if (at && reader.closesCycle(current, chain, at, "take one of these out of `extends`")) return undefined;
    if (at && files.push(current) > MAX_FILES)
      return problems.error(at, "too-large", `more than ${MAX_FILES} files are extended`, "use fewer bases");
    const source = reader.open(current, at);
    if (source && refusesForeignFile(source, problems)) return undefined;
    const tree = source && readTree(source, AGENT_FORMAT.shape, "`provider:` and `model:`", problems);
    if (!source || !tree || !checkVersion(tree, problems)) return undefined;
    removePastedKeys(tree, problems);
    warnOfForeignVariables(tree, problems);

    const named = tree.get("extends");
    const bases = named?.removes ? [] : (named?.items ?? []);
    const wrong = bases.find((base) => typeof base.value !== "string" || !base.value);
    if (wrong) problems.error(wrong, "wrong-type", "extends must be a path or a list of paths", "write extends: ./base.yaml");
    const layers = wrong ? [undefined] : bases.map((base) => readLayers(reader.resolveNodePath(base), [...chain, current], base));

    const isOwn = (key: string): boolean => chain.length === 0 || (key !== "name" && key !== "partial");
    const kept = tree.entries.filter(([key]) => key !== "extends" && !key.startsWith("x-") && isOwn(key));
    // The schema does not require a provider and a model in a file that has `extends`.
    if (layers.includes(undefined)) kept.push(["extends", new Node([], tree.place)]);
    return [...layers.flatMap((layer) => layer ?? []), withValue(tree, new Map(kept))];
  }

  const tree = readLayers(file, [], namedAt)?.reduce<Node | undefined>((base, layer) => merge(base, layer, ""), undefined);
  return tree && { tree, files: unique([file, ...files]) };
}
