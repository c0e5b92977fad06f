import path from "node:path";
import ignore, { type Ignore } from "ignore";
import { isInside, relativePath } from "../../util/files.js";
import { escapeRegExp } from "../../util/wildcard.js";

export const compilePatterns = (patterns: string[]): Ignore => ignore({ allowRelativePaths: true }).add(patterns);
export const escapePattern = (name: string): string => name.replace(/[\\*?[]/g, "\\$&");

/** The name by which patterns know a file: its path from the first tree that holds it, or its base name if it is that tree. */
export function findPatternName(file: string, trees: string[]): string | undefined {
  const tree = trees.find((each) => isInside(file, each));
  return tree && (tree === file ? path.basename(file) : relativePath(tree, file));
}

/** The longest text that stands in every path that the pattern matches. */
function longestLiteral(pattern: string): string {
  const [plain = ""] = pattern.split(/[[\\]/);
  return plain.split(/[*?/\s]/).reduce((longest, piece) => (piece.length > longest.length ? piece : longest));
}

/** One agent's `hide` or `protect`. */
export class PatternList {
  /** The patterns without a `!`. */
  readonly positive: string[];
  readonly #matcher: Ignore;
  readonly #prefilter: RegExp;

  constructor(
    private readonly patterns: string[],
    readonly trees: string[],
  ) {
    this.positive = patterns.filter((pattern) => !pattern.startsWith("!"));
    this.#matcher = compilePatterns(patterns);
    this.#prefilter = new RegExp(this.positive.map((pattern) => escapeRegExp(longestLiteral(pattern))).join("|"), "i");
  }

  /** Matching patterns is slow, and a scan meets few paths that pass this quick test. */
  mayMatch(file: string): boolean {
    return this.positive.length > 0 && this.#prefilter.test(file);
  }

  /** The result is `false` if a `!` pattern has the last word, and undefined if no pattern matches. */
  matchFile(file: string): boolean | undefined {
    const name = this.patterns.length ? findPatternName(file, this.trees) : undefined;
    const result = name ? this.#matcher.test(name) : undefined;
    return result?.ignored || result?.unignored ? result.ignored : undefined;
  }

  /** A folder matches if all that it holds or will hold does, as with `docs/` and `docs/**`. */
  matchesFolder(folder: string): boolean {
    const tree = this.trees.find((each) => isInside(folder, each));
    if (!tree || tree === folder) return false;
    const anyNames = this.positive.length < this.patterns.length ? [""] : ["\u0001", "\u0002\u0002"];
    return anyNames.every((inner) => this.#matcher.ignores(`${relativePath(tree, folder)}/${inner}`));
  }
}
