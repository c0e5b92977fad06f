// Builds dist/: the command, the supervisor that runs inside a sandbox, the prices, and the library with its types.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { isBuiltin } from "node:module";
import { basename, resolve } from "node:path";
import { build, writeBundledPackages } from "./bundled-packages.mjs";
import { generate } from "./generate.mjs";
import { writePrices } from "./prices.mjs";

/** These packages are bundled from their ES modules, under a short name. */
const VENDORED = {
  openai: "openai",
  "@anthropic-ai/sdk": "anthropic",
  "@modelcontextprotocol/client": "mcp-client",
  "@actions/expressions": "expressions",
  ajv: "ajv",
  "ajv/dist/2020.js": "ajv-2020",
};
/** These subpaths go into the bundle of their package. With a copy of its classes in each, `instanceof` would fail between them. */
const SUBPATHS = { "@modelcontextprotocol/server/stdio": "@modelcontextprotocol/server" };
const SDKS = ["openai", "anthropic"];
/** Most commands need these small packages. Each other package becomes a bundle, which only a run that needs it reads. */
const INLINED = [
  "cac",
  "dotenv",
  "ignore",
  "picocolors",
  "fastest-levenshtein",
  "wrap-ansi",
  "string-width",
  "@exodus/bytes/encoding-lite.js",
];
const WORKERS = ["src/tools/builtin/html-worker.ts", "src/media/image-worker.ts", "src/media/pdf-worker.ts"];
/** The script of the web page runs in a browser, so its types are checked apart from the rest. */
const PAGE_SCRIPT = "src/views/html/site/browser";

const NODE = { bundle: true, platform: "node", target: "node20.19", logLevel: "warning" };
// CommonJS starts quicker than ES modules, and can be given a code cache.
// Node 20 keeps a copy made by `{ ...object }` alive through young collections, which costs a long run 7 MB, so esbuild rewrites it.
const supported = { "dynamic-import": false, "object-rest-spread": false };
const COMMON_JS = { ...NODE, format: "cjs", minifyWhitespace: true, minifySyntax: true, supported };

/** The SDKs run wherever they are given these few globals, and check for the others before using them. */
const WITHOUT_FETCH = {
  inject: ["scripts/sdk-globals.mjs"],
  define: { "globalThis.ReadableStream": "undefined", "globalThis.Blob": "undefined" },
};

/** The packages that the source imports. None is loaded from node_modules, where an agent may be able to write. */
const imported = new Set();
const nameBundle = (specifier) => VENDORED[specifier] ?? specifier.replace(/^@|\.js$/g, "").replaceAll("/", "-");

const isInPackage = (file) => file.includes("node_modules", process.cwd().length);

const packages = {
  name: "packages",
  setup(esbuild) {
    esbuild.onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
      // Its build for Node looks at a debugging variable for every token, which is slow, and prints if that is set.
      if (path === "yaml") return { path: resolve("node_modules/yaml/browser/index.js") };
      if (INLINED.includes(path) || isInPackage(importer)) return undefined;
      if (isBuiltin(path)) return { path, external: true };
      const specifier = SUBPATHS[path] ?? path;
      imported.add(specifier);
      return { path: `./${nameBundle(specifier)}.js`, external: true };
    });
  },
};

/** esbuild copies all of a module's exports for each file that has a default import of it. This makes it one copy for all. */
const sharedBuiltins = {
  name: "shared-builtins",
  setup(esbuild) {
    const namespace = "builtin";
    esbuild.onResolve({ filter: /^node:(fs|path|os)$/, namespace: "file" }, ({ path, kind, importer }) =>
      kind === "import-statement" && !isInPackage(importer) ? { path, namespace } : undefined,
    );
    esbuild.onLoad({ filter: /./, namespace }, ({ path }) => ({
      contents: `export default require("${path}"); export * from "${path}";`,
    }));
  },
};

/** Photon reads its WebAssembly from beside its own file. This puts it into the bundle. */
const inlineWasm = {
  name: "inline-wasm",
  setup(esbuild) {
    esbuild.onLoad({ filter: /photon_rs\.js$/ }, ({ path }) => {
      const source = fs.readFileSync(path, "utf8");
      const contents = source.replace(/^const path = .*\nconst bytes = .*$/m, 'const bytes = require("./photon_rs_bg.wasm");');
      if (contents === source) throw new Error("Photon no longer loads its WebAssembly as this build expects.");
      return { contents };
    });
  },
};

/** A worker thread's bundle holds its packages too. */
function buildWorker(entry) {
  const outfile = `dist/${basename(entry, ".ts")}.cjs`;
  const options = { loader: { ".wasm": "binary" }, plugins: [inlineWasm], logOverride: { "empty-import-meta": "silent" } };
  return build({ ...COMMON_JS, ...options, entryPoints: [entry], outfile });
}

/** A bundle in the form that src/util/loader.ts loads. In ASCII it is read without decoding, and takes half the memory. */
async function buildForLoader(name, options) {
  const define = { ...options.define, "import.meta.url": "__fileUrl" };
  const { outputFiles } = await build({ ...COMMON_JS, ...options, define, write: false });
  const ascii = outputFiles[0].text.replace(
    /[\u0080-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  fs.writeFileSync(`dist/cli/${name}.js`, `(function (module, exports, require, __fileUrl, __loader) {"use strict";${ascii}\n})`);
}

function buildPackage(specifier) {
  const name = nameBundle(specifier);
  const subpaths = Object.keys(SUBPATHS).filter((subpath) => SUBPATHS[subpath] === specifier);
  const contents = subpaths.length
    ? [specifier, ...subpaths].map((each) => `export * from ${JSON.stringify(each)};`).join("")
    : `module.exports = require(${JSON.stringify(specifier)})`;
  const entry = VENDORED[specifier] ? { entryPoints: [specifier], minify: true } : { stdin: { contents, resolveDir: "." } };
  // BullMQ works without this native addon.
  return buildForLoader(name, { ...entry, external: ["msgpackr-extract"], ...(SDKS.includes(name) && WITHOUT_FETCH) });
}

/** The library's entry is an ES module that passes on the exports of its bundle. */
async function buildLibraryEntry() {
  const { metafile } = await build({ entryPoints: ["src/index.ts"], format: "esm", metafile: true, write: false });
  const contents = `
    import { createLoader } from "./src/util/loader.ts";
    import { fileURLToPath } from "node:url";
    export const { ${Object.values(metafile.outputs)[0].exports} } = createLoader(fileURLToPath(new URL("../cli", import.meta.url)))("./library.js");`;
  await build({ ...NODE, format: "esm", stdin: { contents, resolveDir: "." }, outfile: "dist/lib/index.js" });
}

await generate();
// The folder itself stays: in a sandbox that names it in `write`, it is a mount.
for (const name of fs.existsSync("dist") ? fs.readdirSync("dist") : []) fs.rmSync(`dist/${name}`, { recursive: true });
fs.mkdirSync("dist/cli", { recursive: true });
await Promise.all([
  build({
    ...NODE,
    format: "cjs",
    entryPoints: ["src/cli/launcher.ts"],
    outfile: "dist/odd.cjs",
    banner: { js: "#!/usr/bin/env node" },
  }),
  buildForLoader("main", { entryPoints: ["src/cli/main.ts"], plugins: [sharedBuiltins, packages] }),
  buildForLoader("library", { entryPoints: ["src/index.ts"], plugins: [sharedBuiltins, packages] }),
  build({ ...COMMON_JS, entryPoints: ["src/sandbox/supervisor/main.ts"], outfile: "dist/supervisor.cjs" }),
  build({ bundle: true, target: "es2022", entryPoints: [`${PAGE_SCRIPT}/main.ts`], outfile: "dist/site.js" }),
  ...WORKERS.map(buildWorker),
  buildLibraryEntry(),
  writePrices(),
]);
await Promise.all([...imported].map(buildPackage));
writeBundledPackages();
fs.chmodSync("dist/odd.cjs", 0o755);
const tsc = (...args) => execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...args], { stdio: "inherit" });
tsc("--declaration", "--emitDeclarationOnly");
tsc("--project", PAGE_SCRIPT);
