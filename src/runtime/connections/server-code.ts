// Finds the code that an isolated MCP server needs to see, so that the usual servers start with no path in the agent file.
import fs from "node:fs";
import path from "node:path";
import { diskFiles } from "../../config/files.js";
import { listNamedPaths } from "../../config/named-paths.js";
import { isInside, isInsideAny, listFoldersUp, realPath, realPaths, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { SCRIPT } from "../guards/outside-code.js";
import type { ServerCode } from "../guards/sandboxes.js";

const MANIFESTS = ["package.json", "pyproject.toml", "pyvenv.cfg"];
/** What Node, npx and uv look for in the folders above a script. */
const DEPENDENCIES = ["node_modules", ".venv", "package.json", "pyproject.toml", "uv.lock", ".python-version"];

const isProject = (folder: string): boolean => MANIFESTS.some((name) => fs.existsSync(path.join(folder, name)));

/**
 * `run` is the command line, and `start` is the folder in which it starts. An argument that names data shows nothing.
 * An earlier run may have left a link in place of a folder, so such a link is followed only to a folder of the same name.
 */
export function findServerCode(run: string[], start: string, home: string): ServerCode {
  const folder = realPath(start) ?? start;
  const resolve = (file: string): string[] => realPaths([file]).filter((real) => path.basename(real) === path.basename(file));
  const isTooWide = (tree: string): boolean =>
    [folder, ...realPaths([home])].some((inner) => isInside(inner, realPath(tree) ?? tree));
  const findTree = (file: string): string => {
    const above = listFoldersUp(path.dirname(file)).filter((each) => !isTooWide(each));
    return above.find(isProject) ?? (SCRIPT.test(file) ? above[0] : undefined) ?? file;
  };

  const paths = listNamedPaths(run, folder, diskFiles).map((name) => path.resolve(folder, name));
  const program = path.resolve(folder, run[0] ?? "");
  // The interpreter of a virtual environment is a link, and needs both the environment and the installation that it leads to.
  const files = paths
    .filter((file) => (file === program || SCRIPT.test(file)) && tryStat(file)?.isFile())
    .flatMap((file) => [file, ...realPaths([file])]);
  const projects = paths.filter((each) => isProject(each) && !isTooWide(each)).flatMap(resolve);
  const dependencies = [folder, ...files, ...projects]
    .flatMap((each) => listFoldersUp(each).slice(0, -1))
    .flatMap((each) => DEPENDENCIES.flatMap((name) => resolve(path.join(each, name))));
  const holdsHome = isInside(realPath(home) ?? home, folder);
  const implied = unique([...(holdsHome ? [] : [folder]), ...dependencies]);
  return { implied, named: realPaths([...files.map(findTree), ...projects]).filter((tree) => !isInsideAny(tree, implied)) };
}
