// Writes the table of `odd batch --csv` from stored results, and prints the most memory that stays in use meanwhile.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { build } from "esbuild";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "odd-table-"));
const entryPoints = { table: "src/batch/results-table.ts", store: "src/util/jsonl-store.ts" };
await build({ entryPoints, bundle: true, platform: "node", format: "esm", outdir: folder, outExtension: { ".js": ".mjs" } });
const { writeResultsTable } = await import(path.join(folder, "table.mjs"));
const { JsonlFile } = await import(path.join(folder, "store.mjs"));

for (const rows of [10_000, 100_000]) {
  const results = new JsonlFile(path.join(folder, `${rows}.jsonl`));
  for (let row = 1; row <= rows; row++)
    results.append({ row, data: { id: row }, status: "done", output: { summary: "word ".repeat(200) }, cost: 0.001 });
  let peak = 0;
  function* readResults() {
    for (const [result] of results.load({ version: 1, isValid: () => true }, "results")) {
      if (result.row % 2000 === 0) {
        globalThis.gc();
        const { heapUsed, arrayBuffers } = process.memoryUsage();
        peak = Math.max(peak, heapUsed + arrayBuffers);
      }
      yield result;
    }
  }
  const table = path.join(folder, `${rows}.csv`);
  await writeResultsTable(table, readResults, `${table}.hashes`);
  results.close();
  console.log(
    `${rows} rows: a table of ${Math.round(fs.statSync(table).size / 1e6)} MB, with ${Math.round(peak / 1e6)} MB in use`,
  );
}
fs.rmSync(folder, { recursive: true });
