// The `odd` command. It loads the bundles with V8's code cache, which saves most of their start-up time.
import path from "node:path";
import { createLoader } from "../util/loader.js";

/** The commands that have a bundle of their own. The build fills this in. */
declare const SEPARATE_COMMANDS: string[];

/** A cache holds the functions that had run when it was made, and those differ from command to command. */
const command = /^[a-z]{1,10}$/.exec(process.argv[2] ?? "")?.[0] ?? "help";
// The separate bundles have shortened names, which would make a stack unreadable.
const bundle = SEPARATE_COMMANDS.includes(command) && process.env.ODD_DEBUG !== "1" ? `./${command}.js` : "./main.js";

createLoader(path.join(__dirname, "cli"), `.${command}.${process.version}-${process.arch}.cache`)(bundle);
