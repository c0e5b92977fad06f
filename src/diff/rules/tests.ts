// `odd test` runs in CI, so a test file can reach what its agent can, and its own scripts are under none of the agent's rules.
import { hasAccess } from "../../config/agent-config.js";
import type { TestCase } from "../../config/suites/test-file.js";
import { isInside } from "../../util/paths.js";
import { difference, shown, type Verdict, widens } from "../change.js";
import { type Command, comparePrograms, locateScript } from "../programs.js";
import { compareReads } from "../reads.js";
import type { Comparison, Version } from "../version.js";
import { listShellRules } from "./guards.js";

/** Whether a script of a test can do no more than change the scratch root, or than the agent could with its shell. */
export function areScriptsHarmless(version: Version): boolean {
  const { config } = version.agent;
  const { sandbox } = config;
  // Nothing is hidden from a test's script, in these paths either.
  if ([...sandbox.read, ...sandbox.write].some((file) => !isInside(file, sandbox.root))) return false;
  const isConfined = sandbox.isolation === "required" && !sandbox.network && sandbox.env.every((entry) => entry.includes("="));
  return isConfined || (hasAccess(config, "command") && !listShellRules(version).length);
}

const listScripts = ({ setup = [], expect }: TestCase): string[] => [...setup, ...(expect?.run ?? [])];

/** Each script, with those of the test's `files` that it names. */
function describeScripts(tests: TestCase[]): { script: string; files: [string, string][] }[] {
  return tests.flatMap((test) =>
    listScripts(test).map((script) => ({
      script: script.trim(),
      files: Object.entries(test.files ?? {}).filter(([name]) => script.includes(name)),
    })),
  );
}

function compareScripts(oldTests: TestCase[], tests: TestCase[], comparison: Comparison): Verdict[] {
  const { before, after } = comparison;
  if (areScriptsHarmless(after)) return [];
  // Without a workspace the root starts empty, and only the agent's folder holds files.
  const locate = (list: TestCase[], version: Version): Command[] =>
    list.flatMap((test) =>
      listScripts(test).flatMap((script) => locateScript(script, version, test.workspace).slice(test.workspace ? 0 : 1)),
    );
  const known = before.agent.file === after.agent.file ? oldTests : [];
  return [
    ...difference(describeScripts(tests), describeScripts(known)).map(({ script }) =>
      widens(`runs ${shown(script)} in the agent's sandbox, without its rules`),
    ),
    ...comparePrograms(locate(known, before), locate(tests, after), comparison),
  ];
}

/** `comparison` holds the agents that the file names. They are compared by themselves. */
export function compareTests(oldTests: TestCase[], tests: TestCase[], comparison: Comparison): Verdict[] {
  const listWorkspaces = (list: TestCase[]): string[] => list.flatMap(({ workspace }) => workspace ?? []);
  const reads = compareReads(listWorkspaces(oldTests), listWorkspaces(tests), comparison);
  return [
    ...reads.map((verdict) => ({ ...verdict, within: "tests.workspace" })),
    ...compareScripts(oldTests, tests, comparison).map((verdict) => ({ ...verdict, within: "tests" })),
  ];
}
