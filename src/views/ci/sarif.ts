import type { Diagnostic } from "../../config/diagnostic.js";
import { VERSION } from "../../generated/version.js";
import { unique } from "../../util/json.js";

export function buildSarifReport(diagnostics: Diagnostic[]): object {
  const results = diagnostics.map(({ file, line, column, severity, code, message, hint }) => {
    const artifactLocation = { uri: file.split("/").map(encodeURIComponent).join("/") };
    return {
      ruleId: code,
      level: severity,
      message: { text: `${message} (hint: ${hint})` },
      locations: [{ physicalLocation: { artifactLocation, region: { startLine: line, startColumn: column } } }],
    };
  });
  const driver = { name: "odd", version: VERSION, rules: unique(diagnostics.map(({ code }) => code)).map((id) => ({ id })) };
  return { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [{ tool: { driver }, results }] };
}
