import fs from "node:fs";
import path from "node:path";
import { readFolderNames } from "../../util/files.js";
import { nearest } from "../../util/words.js";

const simplify = (name: string): string => name.normalize("NFKC").replace(/[‘’]/g, "'").toLowerCase();
const removeExtension = (name: string): string => path.parse(name).name;

/** An existing path that differs little from a missing one. Only paths that pass `isVisible` are looked at. */
export function findNamesake(missing: string, isVisible: (file: string) => boolean): string | undefined {
  const parent = path.dirname(missing);
  const folder = fs.existsSync(parent) ? parent : findNamesake(parent, isVisible);
  if (!folder || !isVisible(folder)) return undefined;
  const names = readFolderNames(folder);
  const simple = names.map(simplify);
  const wanted = simplify(path.basename(missing));
  const guess =
    simple.find((name) => name === wanted) ??
    simple.find((name) => removeExtension(name) === removeExtension(wanted)) ??
    nearest(wanted, simple);
  const found = guess === undefined ? undefined : path.join(folder, names[simple.indexOf(guess)] ?? "");
  return found && found !== missing && isVisible(found) ? found : undefined;
}
