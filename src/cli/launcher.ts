// The `odd` command. It loads the bundles with V8's code cache, which spares most of the time that they take to start.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import vm from "node:vm";

const folder = path.join(path.dirname(__filename), "cli");
const nodeRequire = createRequire(path.join(folder, "main.js"));
const loaded = new Map<string, { exports: unknown }>();
/** A cache holds the functions that had run when it was made, and those differ from command to command. */
const command = /^[a-z]{1,10}$/.exec(process.argv[2] ?? "")?.[0] ?? "help";

/** Kept beside the bundle, where it is as safe from tampering as the code. Where that cannot be written, odd does without. */
function saveCache(script: vm.Script, file: string): void {
  const temporary = `${file}.${process.pid}.cache`;
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    fs.writeFileSync(temporary, script.createCachedData());
    fs.renameSync(temporary, file);
  } catch {
    // It only costs time.
  }
}

/** A bundle is ASCII, and evaluates to a function like the one that Node wraps a CommonJS module in. */
function load(name: string): unknown {
  if (!name.startsWith("./")) return nodeRequire(name);
  const known = loaded.get(name);
  if (known) return known.exports;

  const filename = path.join(folder, name);
  const cacheFile = `${filename}.${command}.${process.version}-${process.arch}.cache`;
  const cachedData = fs.existsSync(cacheFile) ? fs.readFileSync(cacheFile) : undefined;
  const script = new vm.Script(fs.readFileSync(filename, "latin1"), {
    filename,
    cachedData,
  });
  if (script.cachedDataRejected !== false) process.on("exit", (code) => code === 0 && saveCache(script, cacheFile));

  const module = { exports: {} };
  loaded.set(name, module);
  script.runInThisContext()(module, module.exports, load, pathToFileURL(filename).href);
  return module.exports;
}

load("./main.js");
