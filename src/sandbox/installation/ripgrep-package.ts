import fs from "node:fs";
import path from "node:path";
import { once } from "../../util/async.js";
import { realPath } from "../../util/files.js";
import { packageFile } from "../../util/own-files.js";

/** The places where Node would look for a package from `folder`, up to the first that has it. */
function searchPackage(name: string, folder: string): { tried: string[]; found?: string } {
  const place = path.join(folder, "node_modules", name);
  if (fs.existsSync(place)) return { tried: [place], found: realPath(place) };
  const above = folder === path.dirname(folder) ? { tried: [] } : searchPackage(name, path.dirname(folder));
  return { ...above, tried: [place, ...above.tried] };
}

/** The installed ripgrep, found once and without loading its package's code. `places` are those that decide which is found. */
export const findRipgrep = once((): { program?: string; places: string[] } => {
  const wrapper = searchPackage("@vscode/ripgrep", path.resolve(packageFile(".")));
  if (!wrapper.found) return { places: wrapper.tried };
  const { tried, found } = searchPackage(`@vscode/ripgrep-${process.platform}-${process.arch}`, wrapper.found);
  const program = found && path.join(found, "bin", process.platform === "win32" ? "rg.exe" : "rg");
  return { program, places: [...wrapper.tried, ...tried] };
});
