// A position is a path, such as `main/3.1/2.1`. The thread of a sub-agent is named after the position that started it.

/** Whether a position is `above` itself, or lies in the thread that is named after it, at any depth. */
export const isBelow = (position: string, above: string): boolean => `${position}/`.startsWith(`${above}/`);

/** The ids of the thread's ancestors and of the thread itself, top first. */
export function listThreadPath(thread: string): string[] {
  const parts = thread.split("/");
  return parts.map((_, index) => parts.slice(0, index + 1).join("/"));
}
