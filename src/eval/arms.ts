// The arms of an evaluation: the versions of the agent that are compared.
import { listFingerprints, listModelChoices } from "../batch/fingerprint.js";
import type { Row } from "../batch/rows.js";
import { type AgentDefinition, listAgentTree, listSkills } from "../config/agent-config.js";
import type { Evaluation } from "../config/suites/eval-file.js";
import type { Variables } from "../config/variables.js";
import type { RootCopy, RunSettings } from "../core/events.js";
import { JobRunner, type JobRunnerOptions } from "../jobs/job-runner.js";
import { UserError } from "../util/errors.js";
import { hashFolder } from "./file-hashes.js";
import { buildCaseRows } from "./read.js";

export const CURRENT = "current";
export const BASE = "base";

export interface ArmDefinition {
  name: string;
  agent: AgentDefinition;
  /** This model is used in place of the agent's own. */
  model?: string;
  /** The base works on today's root, even if its file names another. */
  copy?: RootCopy;
  /** For each root, the texts that the arm has in place of the AGENTS.md of its folders. */
  agentsMd?: Map<string, Map<string, string>>;
}

export interface Arm extends ArmDefinition {
  runner: JobRunner;
  /** There is one row for each case. */
  rows: Row[];
  fingerprints: string[];
}

/** Extends each of a batch's fingerprints by the other files of skills, and by the variables that choose a model. */
export function fingerprintAgent(agent: AgentDefinition, settings: RunSettings, variables: Variables): string[] {
  const skills = listAgentTree(agent).flatMap(listSkills);
  const values = listModelChoices(agent, variables).map((value) => JSON.stringify(value));
  const more = [...skills.map(({ folder }) => hashFolder(folder)), ...values];
  return listFingerprints(agent, settings).map((fingerprint) => [fingerprint, ...more].join(" "));
}

/** Rejects if a key is missing, or if the agent cannot take the cases. */
export async function openArm(arm: ArmDefinition, { cases }: Evaluation, options: Omit<JobRunnerOptions, "agent">): Promise<Arm> {
  const { name, agent, model, copy } = arm;
  const settings = { ...options.settings, model, copy };
  try {
    const rows = await buildCaseRows(cases, agent, options.runtime);
    const runner = await JobRunner.open({ ...options, agent, settings });
    return { ...arm, runner, rows, fingerprints: fingerprintAgent(agent, settings, runner.prepared.variables) };
  } catch (error) {
    throw error instanceof UserError && name !== CURRENT ? new UserError(`For the arm ${name}: ${error.message}`) : error;
  }
}
