import { relativePath } from "../util/paths.js";
import { type Diagnostic, type Finding, isError, withoutExcerpt } from "./diagnostic.js";
import { discover, isTestFile } from "./discover.js";
import type { LoadContext } from "./files.js";
import { AgentReader } from "./load.js";
import { readSuite } from "./test-file.js";

export interface Validation<Entry = Diagnostic> {
  ok: boolean;
  files: string[];
  diagnostics: Entry[];
}

/** Checks agent and test files, and all that they refer to. It needs no key and no network, and runs nothing. */
export async function validateFiles(paths: readonly string[], where: LoadContext, strict = false): Promise<Validation<Finding>> {
  const files = discover(paths, where, "YAML files");
  const reader = new AgentReader(where);
  for (const file of files) await (isTestFile(file) ? readSuite(file, reader) : reader.read(file));
  const diagnostics = reader.problems.findings(where.cwd);
  const ok = strict ? diagnostics.every(({ severity }) => severity === "note") : !diagnostics.some(isError);
  return { ok, files: files.map((file) => relativePath(where.cwd, file)), diagnostics };
}

export function removeExcerpts(validation: Validation<Finding>): Validation {
  return { ...validation, diagnostics: validation.diagnostics.map(withoutExcerpt) };
}
