// Builds dist/: the command, the supervisor that runs inside a sandbox, the prices, and the library with its types.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { resolve } from "node:path";
import { build } from "esbuild";
import { generate } from "./generate.mjs";
import { writePrices } from "./prices.mjs";

/** Packages that are slow to load from their many files. Each becomes one bundle, which only a run that needs it reads. */
const VENDORED = {
  openai: "openai",
  "@anthropic-ai/sdk": "anthropic",
  "@modelcontextprotocol/client": "mcp-client",
  ajv: "ajv",
  "ajv/dist/2020.js": "ajv-2020",
};
const SDKS = ["openai", "anthropic"];
/** Small, and needed by most commands. The other packages are loaded from node_modules, when they are needed. */
const INLINED = ["cac", "dotenv", "ignore", "picocolors", "fastest-levenshtein", "wrap-ansi"];

const NODE = { bundle: true, platform: "node", target: "node20.19", logLevel: "warning" };
// CommonJS starts quicker than ES modules, and can be given a code cache.
const COMMON_JS = { ...NODE, format: "cjs", minifyWhitespace: true, minifySyntax: true, supported: { "dynamic-import": false } };

/** The SDKs run wherever they are given these few globals, and check for the others before using them. */
const WITHOUT_FETCH = {
  inject: ["scripts/sdk-globals.mjs"],
  define: { "globalThis.ReadableStream": "undefined", "globalThis.Blob": "undefined" },
};

const packages = {
  name: "packages",
  setup(esbuild) {
    esbuild.onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
      // Its build for Node looks at a debugging variable for every token, which is slow, and prints if that is set.
      if (path === "yaml") return { path: resolve("node_modules/yaml/browser/index.js") };
      if (INLINED.includes(path) || importer.includes("node_modules", process.cwd().length)) return undefined;
      return { path: VENDORED[path] ? `./${VENDORED[path]}.js` : path, external: true };
    });
  },
};

/** A bundle in the form that src/cli/launcher.ts loads. In ASCII it is read without decoding, and takes half the memory. */
async function buildForLauncher(entry, name, options) {
  const define = { ...options.define, "import.meta.url": "__fileUrl" };
  const { outputFiles } = await build({ ...COMMON_JS, ...options, entryPoints: [entry], define, write: false });
  const ascii = outputFiles[0].text.replace(
    /[\u0080-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  fs.writeFileSync(`dist/cli/${name}.js`, `(function (module, exports, require, __fileUrl) {"use strict";${ascii}\n})`);
}

await generate();
fs.rmSync("dist", { recursive: true, force: true });
fs.mkdirSync("dist/cli", { recursive: true });
await Promise.all([
  build({
    ...NODE,
    format: "cjs",
    entryPoints: ["src/cli/launcher.ts"],
    outfile: "dist/odd.cjs",
    banner: { js: "#!/usr/bin/env node" },
  }),
  buildForLauncher("src/cli/main.ts", "main", { plugins: [packages] }),
  ...Object.entries(VENDORED).map(([entry, name]) =>
    buildForLauncher(entry, name, { minify: true, ...(SDKS.includes(name) && WITHOUT_FETCH) }),
  ),
  build({ ...COMMON_JS, entryPoints: ["src/sandbox/supervisor/main.ts"], outfile: "dist/supervisor.cjs" }),
  build({ ...NODE, format: "esm", entryPoints: ["src/index.ts"], outdir: "dist/lib", splitting: true, packages: "external" }),
  writePrices(),
]);
fs.chmodSync("dist/odd.cjs", 0o755);
const tsc = ["node_modules/typescript/bin/tsc", "--declaration", "--emitDeclarationOnly"];
execFileSync(process.execPath, tsc, { stdio: "inherit" });
