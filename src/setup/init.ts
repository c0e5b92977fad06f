// What `odd init` writes. Paths are relative to the current folder.
import fs from "node:fs";
import path from "node:path";
import ignore from "ignore";
import { currentFolder } from "../config/files.js";
import { errorCode, errorReason, orUndefined, UserError } from "../util/errors.js";
import { findRepositoryRoot, tryLstat, tryReadText } from "../util/files.js";
import { packageFile } from "../util/own-files.js";

const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,63}$/u;

/** Each template is a folder in templates/, with an agent, its test and its GitHub workflow. */
export const TEMPLATES = ["triage", "review", "nightly"];

interface ProjectFile {
  file: string;
  status: "created" | "changed" | "kept";
}

const fillTemplate = (source: string, name: string): string =>
  fs.readFileSync(packageFile(source), "utf8").replaceAll("AGENT_NAME", name);

/** Whatever is already there stays, even a broken link. */
function createFile(file: string, source: string, name: string): ProjectFile {
  if (tryLstat(file)) return { file, status: "kept" };
  const content = fillTemplate(source, name);
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content, { flag: "wx" });
  } catch (error) {
    // A full disk leaves part of the file, and the next try would keep that part.
    if (errorCode(error) !== "EEXIST") orUndefined(() => fs.unlinkSync(file));
    throw new UserError(`Cannot write ${file}: ${errorReason(error)}.`, "Run odd init in a folder that you can write.");
  }
  return { file, status: "created" };
}

/** The next step puts a key into `.env`, which `git add -A` would then commit. A link is left alone, as git does not follow it. */
function ignoreEnvFile(): ProjectFile {
  const file = ".gitignore";
  const [stats, rules = ""] = [tryLstat(file), tryReadText(file)];
  if ((stats && !stats.isFile()) || ignore().add(rules).ignores(".env")) return { file, status: "kept" };
  try {
    fs.appendFileSync(file, `${rules && !rules.endsWith("\n") ? "\n" : ""}.env\n`);
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${errorReason(error)}.`, "Add the line .env to it, and run odd init again.");
  }
  return { file, status: stats ? "changed" : "created" };
}

/** Yields each file once it is written, so that the caller knows of it even if a later one fails. */
export function* createProjectFiles(name: string, withChecks: boolean, template?: string): Generator<ProjectFile> {
  if (!NAME.test(name))
    throw new UserError(`"${name}" cannot be an agent's name.`, "Use letters, digits, _ and -, as in: odd init helper");
  if (template && withChecks && name === "odd")
    throw new UserError("--ci and --template would both write .github/workflows/odd.yml.", "Give the agent another name.");

  const folder = template ? `templates/${template}` : "templates";
  const agent = createFile(`agents/${name}.yaml`, `${folder}/agent.yaml`, name);
  yield agent;
  // The test and the job are written for this template, and would fail on another agent.
  if (tryReadText(agent.file) === fillTemplate(`${folder}/agent.yaml`, name)) {
    yield createFile(`agents/${name}.test.yaml`, `${folder}/agent.test.yaml`, name);
    if (template) yield createFile(`.github/workflows/${name}.yml`, `${folder}/workflow.yml`, name);
  } else if (template && !fs.existsSync(`.github/workflows/${name}.yml`)) {
    const fix = `Choose another name: odd init NAME --template ${template}`;
    throw new UserError(`${agent.file} is another agent, so no job was written for it.`, fix);
  }
  for (const file of [".env.example", ...["agent", "test", "eval"].map((kind) => `schemas/${kind}.schema.json`)])
    yield createFile(file, file, name);
  yield ignoreEnvFile();
  if (withChecks) yield createFile(".github/workflows/odd.yml", "templates/workflow.yml", name);
}

/** What the user must still do before the workflow can run. */
export function listWorkflowNotes(): string[] {
  const folder = currentFolder();
  return [
    !fs.existsSync("node_modules/odd-agent") &&
      "The workflow runs this repository's own odd: install it with `npm install --save-dev` and its git URL or tarball.",
    /"odd-agent":\s*"file:(\.\.|\/)/.test(tryReadText("package.json") ?? "") &&
      "package.json takes odd from outside this repository, where the workflow cannot find it: " +
        "commit its tarball here and install that, or install it from its git URL.",
    (findRepositoryRoot(folder) ?? folder) !== folder &&
      "GitHub reads .github only at the top of the repository: " +
        "move the workflow there, and give its odd commands your agents' folders.",
  ].flatMap((note) => note || []);
}
