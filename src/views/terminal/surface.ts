/** Where a view writes. */
export interface Surface {
  readonly columns: number;
  /** Whether there is a live area, in which text can be shown as it streams and be taken back. */
  readonly isLive: boolean;
  /** What the person is typing while work goes on. It shows under the spinner. */
  typed?: string;
  /** Prints final lines. */
  print(lines: string[]): void;
  /** Replaces the live area below them, and the spinner's label. `preview` is called only when a frame is drawn. */
  show(preview?: () => string[], waitingFor?: string): void;
  /** Clears the live area while `use` has the terminal, such as for an approval prompt. */
  whilePaused<T>(use: () => Promise<T>): Promise<T>;
  /** Remembers the current position. */
  mark(): void;
  /** Erases everything since the mark. Returns false if that is not possible. */
  eraseToMark(): boolean;
}

/** A log or a pipe: it has no live area, and nothing can be erased. */
export function plainSurface(write: (text: string) => void): Surface {
  return {
    columns: 160,
    print: (lines) => lines.length > 0 && write(`${lines.join("\n")}\n`),
    isLive: false,
    show() {},
    whilePaused: (use) => use(),
    mark() {},
    eraseToMark: () => false,
  };
}
