import picocolors from "picocolors";
import type { Environment } from "../../util/environment.js";

export type Paint = ReturnType<typeof picocolors.createColors>;

export function createPaint(isTerminal: boolean, env: Environment): Paint {
  const isForced = Boolean(env.FORCE_COLOR) && env.FORCE_COLOR !== "0";
  return picocolors.createColors(!env.NO_COLOR && (isForced || (isTerminal && env.TERM !== "dumb")));
}

type Colour = (text: string) => string;

/** `context` is the colour of a line that the diff does not change. */
export function paintDiffLine(line: string, paint: Paint, context: Colour = String): string {
  return ({ "+": paint.green, "-": paint.red, "@": paint.cyan }[line[0] ?? ""] ?? context)(line);
}

/** Puts lines behind a bar, which ties them to the heading above. */
export const indent = (lines: string[], colour: Colour): string[] => lines.map((line) => `  ${colour("│")} ${line}`);
