import type { TestResult } from "../../testing/run-test.js";
import { unique } from "../../util/json.js";
import { plainText } from "../../util/plain-text.js";
import { escapeWorkflowCommandsInXml } from "./workflow-commands.js";

/** XML cannot hold most control characters at all. */
function escapeXml(text: string): string {
  const allowed = plainText(text.toWellFormed()).replace(/[\ufffe\uffff]/g, "");
  return escapeWorkflowCommandsInXml(allowed.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`));
}

function formatTotals(results: TestResult[]): string {
  const seconds = results.reduce((sum, { ms }) => sum + ms, 0) / 1000;
  return `tests="${results.length}" failures="${results.filter(({ failures }) => failures.length).length}" time="${seconds}"`;
}

function formatTestCase({ file, name, failures, ms }: TestResult): string {
  const path = escapeXml(file);
  const start = `    <testcase name="${escapeXml(name)}" classname="${path}" file="${path}" time="${ms / 1000}"`;
  const [first] = failures[0]?.split("\n") ?? [];
  if (first === undefined) return `${start}/>`;
  return `${start}>\n      <failure message="${escapeXml(first)}">${escapeXml(failures.join("\n\n"))}</failure>\n    </testcase>`;
}

export function formatJunitReport(results: TestResult[]): string[] {
  const suites = unique(results.map(({ file }) => file)).flatMap((file) => {
    const own = results.filter((result) => result.file === file);
    return [`  <testsuite name="${escapeXml(file)}" ${formatTotals(own)}>`, ...own.map(formatTestCase), "  </testsuite>"];
  });
  const declaration = '<?xml version="1.0" encoding="UTF-8"?>';
  return [declaration, `<testsuites name="odd" ${formatTotals(results)}>`, ...suites, "</testsuites>"];
}
