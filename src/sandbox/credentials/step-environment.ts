import { isInsideAny } from "../../util/paths.js";
import { pickToolchainVariables } from "../backends/toolchains.js";
import type { Repository } from "../git/repository.js";
import { buildGitEnvWithoutPrograms } from "../git/without-programs.js";
import { isReplaceable, trustedPath } from "../programs.js";

/** Changes a command's variables so that no program is taken from where an agent can write. Call it while no agent runs. */
export function avoidAgentPrograms(env: Record<string, string>, repository: Repository): Record<string, string> {
  // Commands can also write the git folder of a worktree, which lies outside the root.
  const gitFolder = repository.folders()?.common;
  const untrusted = [...repository.untrusted, ...(gitFolder && !isInsideAny(gitFolder, repository.untrusted) ? [gitFolder] : [])];
  const toolchains = pickToolchainVariables(env);
  const kept = Object.entries(env).filter(
    ([name, value]) => !(name in toolchains && value.startsWith("/") && isReplaceable(value, untrusted)),
  );
  const gitEnv = buildGitEnvWithoutPrograms(repository, untrusted, env.HOME ?? "/");
  return { ...gitEnv, ...Object.fromEntries(kept), PATH: trustedPath(env, untrusted) };
}
