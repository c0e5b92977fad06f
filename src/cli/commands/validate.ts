import type { Diagnostic } from "../../config/diagnostic.js";
import { removeExcerpts, validateFiles } from "../../setup/validate.js";
import { count } from "../../util/words.js";
import { buildSarifReport } from "../../views/ci/sarif.js";
import { formatGithubAnnotation } from "../../views/ci/workflow-commands.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { createLoadContext } from "../context.js";

function summarize(diagnostics: Diagnostic[]): string {
  if (!diagnostics.length) return "no problems";
  const tally = (name: string): number => diagnostics.filter(({ severity }) => severity === name).length;
  return ["error", "warning", ...(tally("note") ? ["note"] : [])].map((name) => count(tally(name), name)).join(", ");
}

export async function validateCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["pretty", "text", "json", "github", "sarif"]);
  const validation = await validateFiles(args.words, createLoadContext(args), args.has("strict"));
  const { ok, files, diagnostics } = validation;

  if (format === "json") stdout.json(removeExcerpts(validation), 2);
  else if (format === "sarif") stdout.json(buildSarifReport(diagnostics), 2);
  else {
    const { paint } = stdout;
    if (format === "github") for (const finding of diagnostics) stdout.verbatim(`${formatGithubAnnotation(finding)}\n`);
    else stdout.findings(diagnostics);
    stdout.lines([`${ok ? paint.green("✔") : paint.red("✘")} ${count(files.length, "file")} checked: ${summarize(diagnostics)}`]);
  }
  return ok ? EXIT.done : EXIT.failed;
}
