import type { TestResult } from "../../testing/run-test.js";
import { plainText } from "../../util/plain-text.js";
import { escapeWorkflowCommandsInXml } from "./workflow-commands.js";

/** XML cannot hold most control characters at all. */
const xml = (text: string): string =>
  escapeWorkflowCommandsInXml(
    plainText(text.toWellFormed())
      .replace(/[\ufffe\uffff]/g, "")
      .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`),
  );

function tally(results: TestResult[]): string {
  const seconds = results.reduce((sum, { ms }) => sum + ms, 0) / 1000;
  return `tests="${results.length}" failures="${results.filter(({ failures }) => failures.length).length}" time="${seconds}"`;
}

function testCase({ file, name, failures, ms }: TestResult): string {
  const start = `    <testcase name="${xml(name)}" classname="${xml(file)}" file="${xml(file)}" time="${ms / 1000}"`;
  const [first] = failures[0]?.split("\n") ?? [];
  if (first === undefined) return `${start}/>`;
  return `${start}>\n      <failure message="${xml(first)}">${xml(failures.join("\n\n"))}</failure>\n    </testcase>`;
}

export function junitReport(results: TestResult[]): string[] {
  const suites = [...new Set(results.map(({ file }) => file))].flatMap((file) => {
    const own = results.filter((result) => result.file === file);
    return [`  <testsuite name="${xml(file)}" ${tally(own)}>`, ...own.map(testCase), "  </testsuite>"];
  });
  return ['<?xml version="1.0" encoding="UTF-8"?>', `<testsuites name="odd" ${tally(results)}>`, ...suites, "</testsuites>"];
}
