import fs from "node:fs";
import path from "node:path";
import { currentFolder } from "../../config/files.js";
import { attempt, errorCode, errorReason, UserError } from "../../util/errors.js";
import { packageFile } from "../../util/paths.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";

const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,63}$/u;

/** Says whether it wrote the file. Whatever is there already, even a broken link, stays. */
function create(file: string, source: string, name: string): boolean {
  const { paint } = stdout;
  if (attempt(() => fs.lstatSync(file))) {
    stdout.lines([`${paint.yellow("kept   ")} ${file}`]);
    return false;
  }
  const content = fs.readFileSync(packageFile(source), "utf8").replaceAll("AGENT_NAME", name);
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content, { flag: "wx" });
  } catch (error) {
    // A part of the file, as a full disk leaves it, would be kept by the next try.
    if (errorCode(error) !== "EEXIST") attempt(() => fs.unlinkSync(file));
    throw new UserError(`Cannot write ${file}: ${errorReason(error)}.`, "Run odd init in a folder that you can write.");
  }
  stdout.lines([`${paint.green("created")} ${file}`]);
  return true;
}

function isBelowRepositoryTop(folder: string): boolean {
  const parent = path.dirname(folder);
  if (parent === folder || fs.existsSync(path.join(folder, ".git"))) return false;
  return fs.existsSync(path.join(parent, ".git")) || isBelowRepositoryTop(parent);
}

function workflowNotes(): string[] {
  return [
    !fs.existsSync("node_modules/odd-agent") &&
      "The workflow runs this repository's own odd: install it with `npm install --save-dev` and its git URL or tarball.",
    isBelowRepositoryTop(currentFolder()) &&
      "GitHub reads .github only at the top of the repository: move the workflow there, and give its odd commands your agents' folders.",
  ].flatMap((note) => (note ? ["", note] : []));
}

export async function initCommand(args: Arguments): Promise<number> {
  const name = (args.words[0] ?? "assistant").replace(/\.ya?ml$/, "");
  if (!NAME.test(name))
    throw new UserError(`"${name}" cannot be an agent's name.`, "Use letters, digits, _ and -, as in: odd init helper");

  // The test is written for this template, and would fail on an agent that was there before.
  if (create(`agents/${name}.yaml`, "templates/agent.yaml", name))
    create(`agents/${name}.test.yaml`, "templates/agent.test.yaml", name);
  for (const file of [".env.example", "schemas/agent.schema.json", "schemas/test.schema.json"]) create(file, file, name);
  if (args.has("ci")) create(".github/workflows/odd.yml", "templates/workflow.yml", name);

  stdout.lines([
    "",
    "Next:",
    "  odd test                      # scripted replies and real tools; needs no key",
    "  cp .env.example .env          # then set ANTHROPIC_API_KEY in it, and keep .env out of git",
    `  odd run agents/${name}.yaml`,
    ...(args.has("ci") ? workflowNotes() : []),
  ]);
  return EXIT.done;
}
