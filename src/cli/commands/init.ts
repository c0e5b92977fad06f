import { createProjectFiles, listWorkflowNotes } from "../../setup/init.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";

export async function initCommand(args: Arguments): Promise<number> {
  const name = (args.words[0] ?? "assistant").replace(/\.ya?ml$/, "");
  const { paint } = stdout;
  for (const { file, isCreated } of createProjectFiles(name, args.has("ci")))
    stdout.lines([`${isCreated ? paint.green("created") : paint.yellow("kept   ")} ${file}`]);
  stdout.lines([
    "",
    "Next:",
    "  odd test                      # scripted replies and real tools; needs no key",
    "  cp .env.example .env          # then set ANTHROPIC_API_KEY in it, and keep .env out of git",
    `  odd run agents/${name}.yaml`,
    ...(args.has("ci") ? listWorkflowNotes().flatMap((note) => ["", note]) : []),
  ]);
  return EXIT.done;
}
