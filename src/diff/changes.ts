import path from "node:path";
import { type AgentDefinition, toolPatternsOf } from "../config/agent-config.js";
import { InvalidFileError, isError } from "../config/diagnostic.js";
import { isTestFile, wrongAgentPath, yamlFilesIn } from "../config/discover.js";
import type { Whereabouts } from "../config/files.js";
import { AgentReader } from "../config/load.js";
import { UserError } from "../core/errors.js";
import { unique } from "../core/json.js";
import { relativePath } from "../core/paths.js";
import { type Change, narrows, type Verdict, widens } from "./change.js";
import { filesAtMergeBase } from "./commit.js";
import { compareAgents } from "./compare.js";

/** Throws if the file is not valid. */
async function readAgent(file: string, where: Whereabouts): Promise<{ agent: AgentDefinition; isPartial: boolean }> {
  const reader = new AgentReader(where);
  const read = await reader.read(file);
  const errors = reader.problems.findings(where.cwd).filter(isError);
  if (!read || errors.length) throw new InvalidFileError(errors);
  return { agent: read.agent, isPartial: read.partial !== undefined };
}

export async function changesBetween(oldFile: string, newFile: string, where: Whereabouts): Promise<Change[]> {
  const { cwd, files } = where;
  const wrongPath = wrongAgentPath(oldFile, where) ?? wrongAgentPath(newFile, where);
  if (wrongPath) throw wrongPath;
  const before = await readAgent(path.resolve(cwd, oldFile), where);
  const after = await readAgent(path.resolve(cwd, newFile), where);
  return compareAgents({ before: { agent: before.agent, files }, after: { agent: after.agent, files }, cwd });
}

function agentFilesAt(target: string, { files }: Whereabouts): string[] {
  const found = files.stat(target)?.isFolder === false ? [target] : yamlFilesIn(target, files);
  return found.filter((file) => !isTestFile(file));
}

/** A partial file is no agent. What changes in it shows in those that extend it. */
async function wholeAgentAt(file: string, where: Whereabouts): Promise<AgentDefinition | undefined> {
  const read = where.files.stat(file) && (await readAgent(file, where));
  return read && !read.isPartial ? read.agent : undefined;
}

function describeNew({ config }: AgentDefinition): Verdict {
  const { network, read_only, isolation } = config.sandbox;
  const tools = toolPatternsOf(config);
  const reach = typeof network === "boolean" ? (network ? "any host" : "no network") : network.join(", ");
  return widens(
    `a new agent, with ${tools.join(", ") || "no tools"}; ${read_only ? "read-only; " : ""}${reach}; isolation ${isolation}`,
  );
}

async function changesOf(file: string, then: Whereabouts, now: Whereabouts): Promise<Change[]> {
  const whole = ({ effect, message }: Verdict): Change[] => [
    { file: relativePath(now.cwd, file), key: "agent", effect, message },
  ];
  const after = await wholeAgentAt(file, now);
  const before = await wholeAgentAt(file, then).catch((error: unknown) =>
    error instanceof InvalidFileError ? error : Promise.reject(error),
  );
  if (!after) return before ? whole(narrows("the agent is gone")) : [];
  if (before instanceof InvalidFileError)
    return whole(widens(`counts as new, since it was not valid before: ${before.diagnostics[0]?.message}`));
  if (!before) return whole(describeNew(after));
  return compareAgents({ before: { agent: before, files: then.files }, after: { agent: after, files: now.files }, cwd: now.cwd });
}

/** The work tree against the merge base with `revision`. */
export async function changesSince(revision: string, paths: readonly string[], now: Whereabouts): Promise<Change[]> {
  const then = { ...now, files: filesAtMergeBase(revision, now.cwd) };
  const files = (paths.length ? paths : ["agents"]).flatMap((written) => {
    const found = [now, then].flatMap((where) => agentFilesAt(path.resolve(now.cwd, written), where));
    if (found.length || isTestFile(written)) return found;
    throw new UserError(`Found no agent in ${written}, now or at ${revision}.`, "Name the files or the folder that holds them.");
  });
  const changes: Change[] = [];
  for (const file of unique(files)) changes.push(...(await changesOf(file, then, now)));
  return changes;
}
