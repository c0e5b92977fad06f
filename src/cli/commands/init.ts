import { createProjectFiles, listWorkflowNotes, TEMPLATES } from "../../setup/init.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";

function listNextSteps(name: string, template: string | undefined): string[] {
  if (!template) return ["  cp .env.example .env          # then set ANTHROPIC_API_KEY in it", `  odd run agents/${name}.yaml`];
  return [
    "  gh secret set ANTHROPIC_API_KEY",
    `  Commit and push. The top of .github/workflows/${name}.yml says what the job needs, and who can start it.`,
  ];
}

export async function initCommand(args: Arguments): Promise<number> {
  const template = args.choice("template", TEMPLATES);
  const name = (args.words[0] ?? template ?? "assistant").replace(/\.ya?ml$/, "");
  const { paint } = stdout;
  for (const { file, status } of createProjectFiles(name, args.has("ci"), template))
    stdout.lines([`${status === "kept" ? paint.yellow("kept   ") : paint.green(status)} ${file}`]);
  const test = "  odd test                      # scripted replies and real tools; needs no key";
  const notes = args.has("ci") || template ? listWorkflowNotes().flatMap((note) => ["", note]) : [];
  stdout.lines(["", "Next:", test, ...listNextSteps(name, template), ...notes]);
  return EXIT.done;
}
