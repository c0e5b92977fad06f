import type { Place } from "../diagnostic.js";

export type Scalar = string | number | boolean | null;
export type Path = readonly (string | number)[];

/** A value that knows where it was written, also after files have been merged. */
export class Node {
  /** A scalar as it was typed: `1.10`, not `1.1`. */
  written?: string;
  /** Whether this is a null that takes a key away. A null in a JSON Schema is data. */
  removes = false;
  /** The invalid keys that were taken out of this mapping. A key that seems to be missing may be one of them. */
  cutKeys?: string[];

  constructor(
    public value: Scalar | Node[] | Map<string, Node>,
    readonly place: Place,
    /** Where the value's key is. A value without a key has its own place here. */
    public keyPlace = place,
  ) {}

  get text(): string {
    return String(this.value);
  }

  get entries(): [string, Node][] {
    return this.value instanceof Map ? [...this.value] : [];
  }

  /** The items of a list; any other value counts as a list of one. */
  get items(): Node[] {
    return Array.isArray(this.value) ? this.value : [this];
  }

  /** Where a diagnostic about the whole value points: at the key, for a list or a mapping. */
  get spot(): Place {
    return typeof this.value === "object" ? this.keyPlace : this.place;
  }

  get(...path: Path): Node | undefined {
    let node: Node | undefined = this;
    for (const step of path) {
      const value: Node["value"] | undefined = node?.value;
      node = value instanceof Map ? value.get(String(step)) : Array.isArray(value) ? value[Number(step)] : undefined;
    }
    return node;
  }

  /** The place of the value at `path`, or of the nearest one above it. */
  at(...path: Path): Place {
    return this.get(...path)?.spot ?? this.at(...path.slice(0, -1));
  }

  /** Finds a part of this text in the file. Quotes and indentation shift it, so it is found by counting its occurrences. */
  locate(start: number, end: number): Place {
    const { text, place } = this;
    const part = text.slice(start, end);
    const pieces = place.source.text.slice(place.start, place.end).split(part);
    const earlier = text.slice(0, start).split(part).length;
    if (!part || earlier >= pieces.length) return place;
    const at = place.start + pieces.slice(0, earlier).join(part).length;
    return { ...place, start: at, end: at + part.length };
  }

  itemsAt(...path: Path): Node[] {
    return this.get(...path)?.items ?? [];
  }

  entriesAt(...path: Path): [string, Node][] {
    return this.get(...path)?.entries ?? [];
  }

  keysAt(...path: Path): string[] {
    return this.entriesAt(...path).map(([key]) => key);
  }

  valuesAt(...path: Path): Node[] {
    return this.entriesAt(...path).map(([, node]) => node);
  }

  remove(children: ReadonlySet<Node>): void {
    if (Array.isArray(this.value)) this.value = this.value.filter((item) => !children.has(item));
    if (!(this.value instanceof Map)) return;
    const cut = this.keysAt().filter((key) => children.has(this.get(key) as Node));
    for (const key of cut) this.value.delete(key);
    this.cutKeys = [...(this.cutKeys ?? []), ...cut];
  }

  /** Visits this node and all the nodes inside it. `text` is empty unless the node is a text. */
  walk(visit: (node: Node, text: string, path: Path) => void, path: Path = []): void {
    visit(this, typeof this.value === "string" ? this.value : "", path);
    if (typeof this.value !== "object" || !this.value) return;
    for (const [step, child] of this.value.entries()) child.walk(visit, [...path, step]);
  }

  toJS(): unknown {
    if (Array.isArray(this.value)) return this.value.map((item) => item.toJS());
    return this.value instanceof Map ? Object.fromEntries(this.entries.map(([key, item]) => [key, item.toJS()])) : this.value;
  }
}

export const pathText = (path: Path): string =>
  path.map((step, index) => (/^\d+$/.test(String(step)) ? `[${step}]` : index ? `.${step}` : step)).join("");

/** The steps of a JSON pointer. */
export function splitPointer(pointer: string): string[] {
  const [, ...steps] = pointer.split("/");
  return steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}
