import path from "node:path";
import { once } from "../util/async.js";
import { quote } from "../util/words.js";
import type { AgentDefinition } from "./agent-config.js";
import type { PolicyContext } from "./agent-policy.js";
import { type Place, Problems, type Source, startOfFile } from "./diagnostic.js";
import { readText, resolvePath } from "./files.js";
import { resolvePackagePath } from "./packages.js";
import { checkVersion, type Format } from "./schema/conform.js";
import { identifyVariablesFiles, isSecretFile } from "./secrets/secret-files.js";
import type { Node } from "./yaml/node.js";
import { readTree } from "./yaml/tree.js";

/** The input of the checks that run after schema validation. */
export interface CheckContext<Kind = AgentDefinition> {
  agent: Kind;
  tree: Node;
  reader: Reader;
  problems: Problems;
  /** Whether these top-level keys are complete. In a partial file or after an error they are not, and checks would mislead. */
  trusts(...keys: string[]): boolean;
}

/** Reads the files of one or more agents, and gathers what is wrong with them. */
export class Reader {
  readonly problems = new Problems();
  /** Where the packages that were named so far were looked for, and not found. */
  readonly nearerPackages = new Set<string>();
  readonly #variablesFiles = once(() => identifyVariablesFiles(this.where));

  constructor(readonly where: PolicyContext) {}

  /** A path is relative to the file in which it is written, unless it names a package. */
  resolveNodePath({ text, place }: Node): string {
    const found = text.startsWith("npm:") ? resolvePackagePath(text, place.source.file, this.where.files) : undefined;
    if (found && "file" in found) {
      for (const folder of found.nearer) this.nearerPackages.add(folder);
      return found.file;
    }
    if (found) {
      this.problems.report(place, found.problem);
      this.problems.suppress(place);
    }
    return resolvePath(text, path.dirname(place.source.file), this.where.home);
  }

  /** Returns the path that a node names, or reports that there is no such file or folder. */
  find(kind: "file" | "folder", node: Node, hint = "it is relative to this file"): string | undefined {
    const found = this.resolveNodePath(node);
    if (this.where.files.stat(found)?.isFolder === (kind === "folder")) return found;
    return this.problems.error(node, "missing-file", `there is no ${kind} ${quote(node.value)}`, hint);
  }

  /** A file that cannot be read is reported where it is named, or else at its own start. */
  open(file: string, namedAt?: Node): Source | undefined {
    const place: Place = namedAt?.place ?? startOfFile({ file, text: "" });
    const name = namedAt ? quote(namedAt.value) : "the file";
    if (this.refusesSecret(file, place, name)) return undefined;
    const read = readText(this.where.files, file);
    if ("text" in read) return { file, text: read.text };
    const exists = this.where.files.stat(file) !== undefined;
    const hint = exists ? "name a text file of up to 1 MB" : "a path is relative to the file in which it is written";
    return this.problems.error(place, exists ? "unreadable-file" : "missing-file", `cannot read ${name}: ${read.problem}`, hint);
  }

  /** Returns nothing if the file cannot be read or parsed, or has a newer version. `example` says how such a file starts. */
  readDocument(file: string, { shape }: Format, example: string): Node | undefined {
    const source = this.open(file);
    const tree = source && readTree(source, shape, example, this.problems);
    return tree && checkVersion(tree, this.problems) ? tree : undefined;
  }

  /** Reports an error if `file` holds secrets. The file must not be read then, since a later message could quote it. */
  refusesSecret(file: string, place: Place, name: string): boolean {
    if (!isSecretFile(file, this.where, this.#variablesFiles()) || this.where.files.stat(file)?.isFolder !== false) return false;
    const message = `cannot read ${name}: it is a file of variables, or a link to one, and may hold secrets`;
    this.problems.error(place, "secret-file", message, "move the text that the agent needs to a file of its own");
    return true;
  }

  /** Reports an error if `file` is among the files that led here. */
  closesCycle(file: string, chain: readonly string[], namedAt: Node, hint: string): boolean {
    const { files } = this.where;
    const start = chain.findIndex((earlier) => files.identify(earlier) === files.identify(file));
    if (start < 0) return false;
    const names = [...chain.slice(start), file].map((each) => path.basename(each));
    this.problems.error(namedAt, "cycle", `these files form a cycle: ${names.join(" → ")}`, hint);
    return true;
  }
}
