import type { Duplex } from "node:stream";

/** Joins two sockets until both are done, or either fails. */
export function splice(a: Duplex, b: Duplex): void {
  const pipe = (from: Duplex, to: Duplex): void => {
    from.on("error", () => to.destroy()).on("close", () => to.end());
    from.pipe(to);
  };
  pipe(a, b);
  pipe(b, a);
}
