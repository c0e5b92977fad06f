import { createRequire } from "node:module";
import { build } from "esbuild";

/** The default export of a snippet that imports from src/, so that the build can read its facts from the source itself. */
export async function evaluate(contents) {
  const options = { bundle: true, write: false, format: "cjs", platform: "node", packages: "external", logLevel: "error" };
  const { outputFiles } = await build({ ...options, stdin: { contents, resolveDir: "." } });
  const module = { exports: {} };
  new Function("module", "require", outputFiles[0].text)(module, createRequire(import.meta.url));
  return module.exports.default;
}
