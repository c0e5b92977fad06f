// Builds dist/: the command, the supervisor that runs inside a sandbox, and the library with its types.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { build } from "esbuild";
import { generate } from "./generate.mjs";

/** Packages that are slow to load from their many files. Each becomes one bundle, which only a run that needs it reads. */
const VENDORED = {
  openai: "openai",
  "@anthropic-ai/sdk": "anthropic",
  "@pydantic/genai-prices": "prices",
  "@modelcontextprotocol/client": "mcp-client",
  ajv: "ajv",
  "ajv/dist/2020.js": "ajv-2020",
};
/** Small, and needed by most commands. The other packages are loaded from node_modules, when they are needed. */
const INLINED = ["yaml", "cac", "dotenv", "ignore", "picocolors", "fastest-levenshtein", "wrap-ansi"];

const NODE = { bundle: true, platform: "node", target: "node20.19", logLevel: "warning" };
// CommonJS starts quicker than ES modules, and can be given a code cache.
const COMMON_JS = {
  ...NODE,
  format: "cjs",
  minifyWhitespace: true,
  minifySyntax: true,
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "__fileUrl" },
};
const FILE_URL = { js: '"use strict";const __fileUrl=require("node:url").pathToFileURL(__filename).href;' };

const packages = {
  name: "packages",
  setup(esbuild) {
    esbuild.onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
      if (INLINED.includes(path) || importer.includes("node_modules")) return undefined;
      return { path: VENDORED[path] ? `./${VENDORED[path]}.cjs` : path, external: true };
    });
  },
};

await generate();
fs.rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...NODE,
    format: "cjs",
    entryPoints: ["src/cli/launcher.ts"],
    outfile: "dist/odd.cjs",
    banner: { js: "#!/usr/bin/env node" },
  }),
  build({ ...COMMON_JS, entryPoints: ["src/cli/main.ts"], outfile: "dist/cli/main.cjs", banner: FILE_URL, plugins: [packages] }),
  build({ ...COMMON_JS, entryPoints: ["src/sandbox/supervisor/main.ts"], outfile: "dist/supervisor.cjs" }),
  build({ ...NODE, format: "esm", entryPoints: ["src/index.ts"], outdir: "dist/lib", splitting: true, packages: "external" }),
  ...Object.entries(VENDORED).map(([name, file]) =>
    build({ ...COMMON_JS, entryPoints: [name], outfile: `dist/cli/${file}.cjs`, banner: FILE_URL }),
  ),
]);
fs.chmodSync("dist/odd.cjs", 0o755);
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--declaration", "--emitDeclarationOnly"], {
  stdio: "inherit",
});
