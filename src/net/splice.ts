import type { Duplex } from "node:stream";

/** Joins two sockets until both are done, or either fails. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    from.on("error", () => to.destroy()).on("close", () => to.end());
    from.pipe(to);
  }
}
