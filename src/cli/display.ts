import { plainSurface, type Surface } from "../views/terminal/surface.js";
import type { Output } from "./console.js";

export interface Display {
  surface: Surface;
  /** Whether text can be shown as it streams, and taken back. */
  isLive: boolean;
  /** Clears the live display while `use` runs. */
  whilePaused<T>(use: () => Promise<T>): Promise<T>;
  /** Shows what the person is typing while work goes on. */
  echo(text: string): void;
}

export async function openDisplay(output: Output): Promise<Display> {
  if (!output.isTerminal || process.env.TERM === "dumb")
    return { surface: plainSurface(output.write), isLive: false, whilePaused: (use) => use(), echo() {} };
  const screen = new (await import("../views/terminal/screen.js")).Screen(output.stream, output.paint);
  return { surface: screen, isLive: true, whilePaused: (use) => screen.whilePaused(use), echo: (text) => screen.echo(text) };
}
