import { pickToolchainVariables } from "../backends/toolchains.js";
import type { Repository } from "../git/repository.js";
import { buildGitEnvWithoutPrograms } from "../git/without-programs.js";
import { isReplaceable, trustedPath } from "../programs.js";

/** Changes a command's variables so that no program is taken from where an agent can write. Call it while no agent runs. */
export function avoidAgentPrograms(env: Record<string, string>, repository: Repository): Record<string, string> {
  const { untrusted } = repository;
  const toolchains = pickToolchainVariables(env);
  const kept = Object.entries(env).filter(
    ([name, value]) => !(name in toolchains && value.startsWith("/") && isReplaceable(value, untrusted)),
  );
  return { ...buildGitEnvWithoutPrograms(repository), ...Object.fromEntries(kept), PATH: trustedPath(env, untrusted) };
}
