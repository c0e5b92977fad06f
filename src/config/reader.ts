import path from "node:path";
import { quote } from "../core/words.js";
import { type Place, Problems, type Source, startOf } from "./diagnostic.js";
import { readText, resolvePath, type Whereabouts } from "./files.js";
import type { Node } from "./node.js";

/** Reads the files of one or more agents, and gathers what is wrong with them. */
export class Reader {
  readonly problems = new Problems();

  constructor(readonly where: Whereabouts) {}

  /** A path is relative to the file in which it is written. */
  pathOf(node: Node): string {
    return resolvePath(String(node.value), path.dirname(node.place.source.file), this.where.home);
  }

  /** A file that cannot be read is reported where it is named, or else at its own start. */
  open(file: string, namedAt?: Node): Source | undefined {
    const read = readText(this.where.files, file);
    if ("text" in read) return { file, text: read.text };
    const place: Place = namedAt?.place ?? startOf({ file, text: "" });
    const exists = this.where.files.stat(file) !== undefined;
    const hint = exists ? "name a text file of up to 1 MB" : "a path is relative to the file in which it is written";
    const name = namedAt ? quote(namedAt.value) : "the file";
    this.problems.error(place, exists ? "unreadable-file" : "missing-file", `cannot read ${name}: ${read.problem}`, hint);
    return undefined;
  }

  /** Reports it if `file` is among the files that led here. */
  closesCycle(file: string, chain: readonly string[], namedAt: Node, hint: string): boolean {
    const { files } = this.where;
    const start = chain.findIndex((earlier) => files.identify(earlier) === files.identify(file));
    if (start < 0) return false;
    const names = [...chain.slice(start), file].map((each) => path.basename(each));
    this.problems.error(namedAt.place, "cycle", `these files form a cycle: ${names.join(" → ")}`, hint);
    return true;
  }
}
