// `odd import`: gives each importer's drafts their paths, checks them as `odd validate` does, and only then writes them.
import fs from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Diagnostic } from "../config/diagnostic.js";
import { type Files, type LoadContext, listFiles, readText } from "../config/files.js";
import { detectForeignFormat, type ForeignFormat } from "../config/foreign-formats.js";
import { validateFiles } from "../setup/validate.js";
import { errorMessage, errorReason, UserError } from "../util/errors.js";
import { relativePath, tryLstat } from "../util/files.js";
import { isObject, type JsonObject, mapStrings, unique } from "../util/json.js";
import { type Draft, type Importer, type Loss, lookUp, toName } from "./draft.js";
import { importCagent } from "./formats/cagent.js";
import { importClaudeCode } from "./formats/claude-code.js";
import { importCopilot } from "./formats/copilot.js";
import { importGhAw } from "./formats/gh-aw.js";
import { importGoose } from "./formats/goose.js";
import { importMcpJson } from "./formats/mcp-json.js";
import { importOpencode } from "./formats/opencode.js";
import { readSource, removeKeys } from "./read-source.js";
import { findPath, renderYaml } from "./render.js";

const IMPORTERS: Record<ForeignFormat, Importer> = {
  "claude-code": importClaudeCode,
  copilot: importCopilot,
  opencode: importOpencode,
  cagent: importCagent,
  goose: importGoose,
  "gh-aw": importGhAw,
  "mcp-json": importMcpJson,
};

/** A part that odd refuses becomes a loss, if the agent gains no right by that. At the depth 2, `mcp` loses only the one server. */
const DROP_DEPTHS = { "tools mcp actions checks fallback limits model": 2, output: 1 };
const MAX_DROPS = 50;

interface ImportOptions {
  out: string;
  from?: ForeignFormat;
  /** The `provider` and `model` of the shared base. */
  base?: JsonObject;
}

type Context = ImportOptions & LoadContext;

export interface ImportReport {
  source: string;
  format: ForeignFormat | null;
  /** The first is the top agent. */
  written: string[];
  losses: Loss[];
  error: string | null;
}

const exists = (file: string): boolean => tryLstat(file) !== undefined;
const getPromptFile = (file: string): string => path.join(path.dirname(file), "prompts", `${path.parse(file).name}.md`);

function withFiles(files: Files, added: Map<string, string>): Files {
  return {
    ...files,
    stat: (file) => (added.has(file) ? { isFolder: false, size: Buffer.byteLength(added.get(file) ?? "") } : files.stat(file)),
    read: (file) => (added.has(file) ? Buffer.from(added.get(file) ?? "") : files.read(file)),
  };
}

function dropRefusedPart(draft: Draft, yaml: string, { line, column, code, message, hint }: Diagnostic): boolean {
  const found = findPath(yaml, line, column);
  const isIdleRule = found[0] === "permissions" && (code.startsWith("idle-") || found[1] === "allow");
  const depth = isIdleRule || found[1] === "network" ? 3 : lookUp(DROP_DEPTHS, String(found[0]));
  if (!depth || found.length < depth) return false;
  const [last, ...parents] = found.slice(0, depth).reverse();
  const holder = parents.reduceRight<unknown>((value, key) => (value as JsonObject)[key], draft.keys);
  if (Array.isArray(holder)) holder.splice(Number(last), 1);
  else if (isObject(holder)) delete holder[String(last)];
  draft.losses.push({ key: found.slice(0, depth).join("."), message: `this is left out, because ${message}; ${hint}` });
  return true;
}

/** Returns the first path for this name that is free, or that holds the text `same` already. */
function choosePath(name: string, taken: string[], { out, files }: Context, same?: string): string {
  for (let number = 1; ; number++) {
    const file = path.join(out, `${toName(name).toLowerCase() || "agent"}${number > 1 ? `-${number}` : ""}.yaml`);
    const isFree = !taken.includes(file) && !exists(file) && !exists(getPromptFile(file));
    if (isFree || isDeepStrictEqual(readText(files, file), { text: same })) return file;
  }
}

/** Returns the text of each file for these drafts, which go to `paths`. An earlier import's base is shared if it is the same. */
function renderFiles(drafts: Draft[], paths: string[], heading: string, context: Context): Map<string, string> {
  const needsBase = ({ keys }: Draft): boolean => !keys.provider && !keys.partial;
  if (drafts.some(needsBase) && !context.base)
    throw new Error("it names no model that odd can use; give one with --provider and --model");
  const baseText = renderYaml({ partial: true, ...context.base }, "The model of the imported agents that name none.");
  const base = choosePath("base", paths, context, baseText);
  const locate = (file = ""): string => `./${relativePath(context.out, file)}`;

  const files = new Map<string, string>();
  for (const [index, draft] of drafts.entries()) {
    const { description, partial, provider, model, fallback, ...rest } = draft.keys;
    const { prompt = "", subAgents = [], losses } = draft;
    const file = paths[index] as string;
    const name = index ? toName(draft.name) : path.parse(file).name;
    const head = partial ? { partial } : { name, description, extends: needsBase(draft) ? locate(base) : undefined };
    const system_prompt = prompt.trim() ? { file: locate(getPromptFile(file)) } : undefined;
    const agents = subAgents.map((subAgent) => locate(paths[drafts.indexOf(subAgent)]));
    const keys = mapStrings({ ...head, provider, model, fallback, system_prompt, agents, ...rest }, removeKeys);
    const comment = partial ? `${heading} Add this file to an agent's \`extends\`.` : heading;
    files.set(file, removeKeys(renderYaml(keys, comment, losses)));
    if (system_prompt) files.set(getPromptFile(file), removeKeys(prompt));
  }
  return drafts.some(needsBase) && !exists(base) ? files.set(base, baseText) : files;
}

/** Returns the files to write, once they are valid. */
async function buildFiles(drafts: Draft[], sourceName: string, heading: string, context: Context): Promise<Map<string, string>> {
  const paths: string[] = [];
  for (const { name, prompt = "", losses } of drafts) {
    paths.push(choosePath(paths[0] ? `${path.parse(paths[0]).name}-${name}` : toName(name) || sourceName, paths, context));
    if (removeKeys(prompt) !== prompt)
      losses.push({ key: "prompt", message: "what looks like a key or a token is replaced by [redacted]" });
  }
  for (let drops = 0; ; drops++) {
    const files = renderFiles(drafts, paths, heading, context);
    const { diagnostics } = await validateFiles(paths, { ...context, files: withFiles(context.files, files) });
    const error = diagnostics.find(({ severity, code }) => severity === "error" || code === "refused-setting");
    if (!error) return files;
    const file = path.resolve(context.cwd, error.file);
    const draft = drafts[paths.indexOf(file)];
    if (!draft || drops > MAX_DROPS || !dropRefusedPart(draft, files.get(file) ?? "", error))
      throw new Error(`in the new file, ${error.message}; ${error.hint}`);
  }
}

function writeNewFile(file: string, text: string): void {
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text, { flag: "wx" });
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${errorReason(error)}.`, "Choose another folder with --out.");
  }
}

/** Returns no report for a file that was found in a folder, and is no other tool's. */
async function importFile(file: string, isNamed: boolean, context: Context): Promise<ImportReport[]> {
  const shown = (each: string): string => relativePath(context.cwd, each);
  const report: ImportReport = { source: shown(file), format: context.from ?? null, written: [], losses: [], error: null };
  try {
    const source = readSource(file, context.out, context);
    const detected = detectForeignFormat(file, source.fields);
    if (!detected && !isNamed) return [];
    // gh-aw's workflows are also found among Copilot's agents.
    report.format = detected === "gh-aw" ? detected : (report.format ?? detected ?? null);
    if (!report.format) throw new Error("its format is not one that odd recognises; name the format with --from");
    const drafts = IMPORTERS[report.format](source);
    const files = await buildFiles(drafts, source.name, `Imported from ${report.source} (${report.format}).`, context);
    for (const [each, text] of files) writeNewFile(each, text);
    const losses = drafts.flatMap((draft) => mapStrings(draft.losses, removeKeys));
    return [{ ...report, written: [...files.keys()].map(shown), losses }];
  } catch (error) {
    if (error instanceof UserError) throw error;
    return [{ ...report, error: removeKeys(`It cannot be imported: ${errorMessage(error)}.`) }];
  }
}

/** Imports files, and those in folders that are other tools' agents. A file that cannot be converted costs only itself. */
export async function importFiles(paths: string[], options: ImportOptions, where: LoadContext): Promise<ImportReport[]> {
  const named = paths.map((each) => path.resolve(where.cwd, each));
  const missing = named.findIndex((file) => !where.files.stat(file));
  if (missing >= 0) throw new UserError(`There is no file or folder ${paths[missing]}.`, "Check the path.");
  const listSources = (folder: string): string[] =>
    listFiles(folder, where.files, ["node_modules", ".git"]).filter((file) => /\.(md|ya?ml|jsonc?)$/i.test(file));
  const sources = unique(named.flatMap((file) => (where.files.stat(file)?.isFolder ? listSources(file) : file)));

  const reports: ImportReport[] = [];
  for (const file of sources) reports.push(...(await importFile(file, named.includes(file), { ...where, ...options })));
  if (reports.length) return reports;
  throw new UserError(`Found no other tool's agent in ${paths.join(", ")}.`, "Name a file, and its format with --from.");
}
