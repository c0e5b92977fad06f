import type { AgentDefinition } from "../config/agent-config.js";
import type { PolicyContext } from "../config/agent-policy.js";
import { checkSubAgentInputs } from "../config/checks/inputs.js";
import { type Diagnostic, type Finding, isError, withoutExcerpt } from "../config/diagnostic.js";
import { discover, isEvalFile, isTestFile } from "../config/discover.js";
import { rememberStats } from "../config/files.js";
import { AgentReader } from "../config/load.js";
import { readSuite } from "../config/suites/test-file.js";
import { relativePath } from "../util/files.js";

export interface Validation<Entry = Diagnostic> {
  ok: boolean;
  files: string[];
  diagnostics: Entry[];
}

/** Checks agent, test and evaluation files, and all that they refer to. It needs no key and no network, and runs nothing. */
export async function validateFiles(
  paths: readonly string[],
  where: PolicyContext,
  strict = false,
): Promise<Validation<Finding>> {
  const policy = await where.loadPolicy?.();
  const reader = new AgentReader({ ...where, files: rememberStats(where.files) });
  const files = discover(paths, reader.where, "YAML files");
  const agents: AgentDefinition[] = [];
  for (const file of files) {
    if (policy?.hasFile(file)) continue;
    if (isEvalFile(file)) await (await import("../eval/read.js")).checkEvaluation(file, reader);
    else if (isTestFile(file)) await readSuite(file, reader);
    else {
      const read = await reader.read(file);
      if (read && !read.partial) agents.push(read.agent);
    }
  }
  // A sub-agent is checked with its caller, in whose root it works and whose inputs it gets.
  const called = new Set(agents.flatMap(({ subAgents }) => subAgents));
  for (const agent of agents.filter((each) => !called.has(each))) {
    checkSubAgentInputs(agent, reader);
    await policy?.checkAsRunHere(agent, reader.problems);
  }
  const diagnostics = reader.problems.findings(where.cwd);
  const ok = strict ? diagnostics.every(({ severity }) => severity === "note") : !diagnostics.some(isError);
  return { ok, files: files.map((file) => relativePath(where.cwd, file)), diagnostics };
}

export function removeExcerpts(validation: Validation<Finding>): Validation {
  return { ...validation, diagnostics: validation.diagnostics.map(withoutExcerpt) };
}
