// The `odd` command. It loads the bundles with V8's code cache, which saves most of their start-up time.
import path from "node:path";
import { createLoader } from "../util/loader.js";

/** A cache holds the functions that had run when it was made, and those differ from command to command. */
const command = /^[a-z]{1,10}$/.exec(process.argv[2] ?? "")?.[0] ?? "help";
/** `odd run` is started most often, so it has a smaller bundle, without the other commands. */
const bundle = command === "run" ? "./run.js" : "./main.js";

createLoader(path.join(__dirname, "cli"), `.${command}.${process.version}-${process.arch}.cache`)(bundle);
