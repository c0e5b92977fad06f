/** A line that is still growing. Where it changes faster than it can be drawn, a function gives it when it is needed. */
export type Growing = string | (() => string[]);

/** Where a view writes. */
export interface Surface {
  readonly columns: number;
  /** Adds lines for good. */
  print(lines: string[]): void;
  /** Sets what stands below them until it is replaced: a line that is still growing, and what is being waited for. */
  show(growing: Growing | undefined, waitingFor: string | undefined): void;
  /** Remembers this place. */
  mark(): void;
  /** Wipes all since the mark, if that can be done. */
  takeBack(): boolean;
}

/** A log or a pipe: nothing moves, and nothing can be taken back. */
export function plainSurface(write: (text: string) => void): Surface {
  return {
    columns: 160,
    print: (lines) => lines.length > 0 && write(`${lines.join("\n")}\n`),
    show() {},
    mark() {},
    takeBack: () => false,
  };
}
