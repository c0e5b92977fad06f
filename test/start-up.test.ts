import { build } from "esbuild";
import { expect, test } from "vitest";

/** The packages and Node modules that these files load as soon as they are loaded themselves. */
async function listEagerImports(entryPoints) {
  const options = {
    bundle: true,
    platform: "node",
    packages: "external",
    metafile: true,
    write: false,
    outdir: "unused",
  } as const;
  const { inputs } = (await build({ ...options, entryPoints, logLevel: "error" })).metafile;
  const reached = new Set<string>(entryPoints);
  for (const file of reached) {
    for (const { path, kind } of inputs[file]?.imports ?? []) if (kind === "import-statement") reached.add(path);
  }
  return [...reached].filter((name) => !name.startsWith("src/") && !name.startsWith(".")).sort();
}

const PACKAGES = ["@exodus/bytes/encoding-lite.js", "cac", "fastest-levenshtein", "ignore", "picocolors", "yaml"];
const BUILTINS = "buffer child_process events fs net os path stream timers/promises tty url vm".split(" ");

// Every start pays for each of these. To load wrap-ansi, for one, takes longer than to load all of them.
test("odd run and odd validate load other packages and Node modules only when they need them", async () => {
  const allowed = [...PACKAGES, ...BUILTINS.map((name) => `node:${name}`)];
  const eager = await listEagerImports(["src/cli/main.ts", "src/cli/commands/run.ts", "src/cli/commands/validate.ts"]);
  expect(eager).toContain("yaml");
  expect(eager.filter((name) => !allowed.includes(name))).toEqual([]);
});
