// Random changes to a folder, and a description of a folder that shows every one of them.
import fs from "node:fs";
import path from "node:path";

const NAMES = ["a", "b", "c", "ë -x", "new\nline", ":*", "__proto__", ".gitattributes"];
const CONTENTS = ["", "one\n", "two\n", "crlf\r\n", "* text eol=crlf filter=x\n", Buffer.from([0, 255, 1, 233])];

/** Gives a function that picks one of the items. */
export function seededRandom(seed) {
  let state = seed * 7919;
  return (items) => {
    state = (state * 48_271) % 2_147_483_647;
    return items[state % items.length];
  };
}

function listTree(folder) {
  const entries = fs.readdirSync(folder, { withFileTypes: true }).filter(({ name }) => name !== ".git");
  return entries.flatMap((entry) => {
    const file = path.join(folder, entry.name);
    return entry.isDirectory() ? [file, ...listTree(file)] : [file];
  });
}

export function describeTree(root) {
  const describe = (file) => {
    const stats = fs.lstatSync(file);
    const content = stats.isSymbolicLink() ? fs.readlinkSync(file) : stats.isFile() && fs.readFileSync(file, "hex");
    return `${path.relative(root, file)} ${stats.mode.toString(8)} ${content}`;
  };
  return listTree(root).map(describe).sort();
}

/** Some of the links that it makes lead to `outside`. */
export function changeAtRandom(root, outside, pick, count) {
  for (let step = 0; step < count; step++) {
    const all = listTree(root).sort();
    const folders = [root, ...all.filter((file) => fs.lstatSync(file).isDirectory())];
    const files = all.filter((file) => fs.lstatSync(file).isFile());
    const [place, existing, file] = [path.join(pick(folders), pick(NAMES)), pick(all), pick(files)];
    const clear = (target) => fs.rmSync(target, { recursive: true, force: true }) ?? target;
    const write = () => fs.writeFileSync(clear(place), pick(CONTENTS));
    const makeFolder = () => fs.mkdirSync(clear(place));
    pick([
      ...[write, write, write, makeFolder, makeFolder],
      () => fs.symlinkSync(pick(["a", "missing", outside, path.join(outside, "kept")]), clear(place)),
      () => existing && clear(existing),
      () => existing && !place.startsWith(existing) && !existing.startsWith(place) && fs.renameSync(existing, clear(place)),
      () => file && fs.appendFileSync(file, pick(CONTENTS)),
      () => file && fs.chmodSync(file, pick([0o600, 0o644, 0o755, 0o4750])),
      () => folders.length > 1 && fs.chmodSync(pick(folders.slice(1)), pick([0o700, 0o775])),
      () => file && rewriteInDisguise(file),
    ])();
  }
}

/** Other bytes, with the same size and modification time. */
function rewriteInDisguise(file) {
  const { atime, mtime } = fs.statSync(file);
  fs.writeFileSync(
    file,
    fs.readFileSync(file).map((byte) => byte ^ 1),
  );
  fs.utimesSync(file, atime, mtime);
}
