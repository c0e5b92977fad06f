import { type Diagnostic, type Finding, isError, withoutExcerpt } from "../config/diagnostic.js";
import { discover, isEvalFile, isTestFile } from "../config/discover.js";
import type { LoadContext } from "../config/files.js";
import { AgentReader } from "../config/load.js";
import { readSuite } from "../config/test-file.js";
import { relativePath } from "../util/paths.js";

export interface Validation<Entry = Diagnostic> {
  ok: boolean;
  files: string[];
  diagnostics: Entry[];
}

/** Checks agent, test and evaluation files, and all that they refer to. It needs no key and no network, and runs nothing. */
export async function validateFiles(paths: readonly string[], where: LoadContext, strict = false): Promise<Validation<Finding>> {
  const files = discover(paths, where, "YAML files");
  const reader = new AgentReader(where);
  for (const file of files) {
    if (isEvalFile(file, where.files)) await (await import("../eval/read.js")).checkEvaluation(file, reader);
    else await (isTestFile(file) ? readSuite(file, reader) : reader.read(file));
  }
  const diagnostics = reader.problems.findings(where.cwd);
  const ok = strict ? diagnostics.every(({ severity }) => severity === "note") : !diagnostics.some(isError);
  return { ok, files: files.map((file) => relativePath(where.cwd, file)), diagnostics };
}

export function removeExcerpts(validation: Validation<Finding>): Validation {
  return { ...validation, diagnostics: validation.diagnostics.map(withoutExcerpt) };
}
