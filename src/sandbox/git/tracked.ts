import path from "node:path";
import { Repository } from "./repository.js";

/** No agent is known yet, and so no folder of PATH can be trusted. Without one, git is looked for in the system's folders. */
export function isTracked(file: string): boolean {
  const folder = path.dirname(file);
  return new Repository(folder, {}, [folder]).trackedIn(folder).has(file);
}
