// Reads agent files in this process, which is far quicker than starting odd for each.
import { diskFiles } from "../../src/config/files.js";
import { loadAgent } from "../../src/config/load.js";
import { validateFiles } from "../../src/setup/validate.js";
import { Project } from "./project.js";

export const HEAD = "provider: echo\nmodel: m\n";

export const createLoadContext = (project) => ({ cwd: project.folder, home: project.path("home"), files: diskFiles });
const createProject = (files) => new Project(typeof files === "string" || Buffer.isBuffer(files) ? { "a.yaml": files } : files);

/** `files` is the text of `a.yaml`, or files by name. */
export async function getDiagnostics(files, paths = ["a.yaml"]) {
  return (await validateFiles(paths, createLoadContext(createProject(files)))).diagnostics;
}

export async function load(files, file = "a.yaml") {
  const project = createProject(files);
  return { ...(await loadAgent(file, createLoadContext(project))), project };
}

/** Files that hold nothing but `text`, at any name that ends in `name`. */
export function inMemory(name, text) {
  const bytes = Buffer.from(text);
  const stat = (file) => (file.endsWith(name) ? { isFolder: false, size: bytes.length } : undefined);
  return { cwd: "/", home: "/home", files: { stat, read: () => bytes, list: () => [], identify: (file) => file } };
}
