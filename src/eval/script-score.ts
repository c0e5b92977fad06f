// Gives a `run` score, by running a script on the files as an attempt left them.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { namesFileFolder } from "../config/named-scripts.js";
import type { Case } from "../config/suites/eval-cases.js";
import type { ScriptScore } from "../config/suites/eval-file.js";
import { RunStopped } from "../core/result.js";
import type { Scope } from "../expressions/evaluate.js";
import type { JobRunner } from "../jobs/job-runner.js";
import { getAgentFolder } from "../runtime/guards/sandboxes.js";
import type { WriteCopies } from "../runtime/guards/write-copies.js";
import { createTrialSandbox } from "../testing/trial-sandbox.js";
import { succeeded } from "../tools/run-command.js";
import { toMilliseconds } from "../util/duration.js";
import { isInside } from "../util/files.js";
import type { JsonObject } from "../util/json.js";
import { fillScript } from "../workflow/script.js";
import { removeCopy } from "../workspace/copier.js";
import { copyTree, isUnreadableStandIn, UNREADABLE } from "../workspace/copy-tree.js";
import { FULL_DISK, hasFilledUp } from "../workspace/full-disk.js";

export interface ScriptSite {
  /** The runner of today's agent. Its sandbox serves every arm, so that all are scored alike. */
  current: JobRunner;
  /** The evaluation's folder. */
  folder: string;
  /** The folder with the files as the attempt left them. */
  root: string;
  writeCopies?: WriteCopies;
  /** The inputs that the case gives to today's agent. */
  inputs: JsonObject;
  case: Case;
  /** No later score needs the files, so the script may change them. */
  isLast: boolean;
}

/** Removes whatever in `to` is in the way of a file or folder of `from`, so that no link that the agent left is followed. */
async function makeRoom(from: string, to: string): Promise<void> {
  fs.chmodSync(to, fs.statSync(to).mode | 0o700);
  for (const entry of fs.readdirSync(from, { withFileTypes: true })) {
    const target = path.join(to, entry.name);
    const stats = fs.lstatSync(target, { throwIfNoEntry: false });
    if (stats?.isDirectory() && entry.isDirectory()) await makeRoom(path.join(from, entry.name), target);
    else if (stats?.isDirectory()) await removeCopy(target);
    else if (stats) fs.unlinkSync(target);
  }
}

async function runInRoot(score: ScriptScore, scope: Scope, site: ScriptSite, signal: AbortSignal): Promise<number> {
  const { current, folder, root, writeCopies, inputs } = site;
  const files = score.folders.get(site.case);
  if (files) {
    await makeRoom(files, root);
    await copyTree(fs.realpathSync.native(files), root, () => false, signal);
  }
  const { prepared, options } = current;
  const { top } = prepared;
  const settings = { ...options.settings, inputs, copy: { folder: root, replaces: [top.config.sandbox.root] } };
  const namesAgentFolder = String(score.run).includes("ODD_AGENT_DIR");
  const scripts = [...(namesFileFolder(score) ? [folder] : []), ...(namesAgentFolder ? [getAgentFolder(top)] : [])];
  const isOutside = (file: string): boolean => !isInside(file, root);
  const runtime = { ...options.runtime, writeCopies };
  const { sandbox, runScript } = createTrialSandbox(prepared, settings, runtime, {
    env: { ODD_FILE_DIR: folder },
    timeoutMs: toMilliseconds(score.timeout),
    adjust: ({ read, write }) => ({ read: read.filter(isOutside), write: write.filter(isOutside), scripts }),
  });
  try {
    for (const warning of await sandbox.start()) options.warn(warning);
    const result = await runScript({ ...fillScript(score, scope), timeoutKey: "the score's timeout" }, { signal });
    if (succeeded(result)) return 1;
    if ([root, os.tmpdir()].some((each) => hasFilledUp(each, JSON.stringify(result)))) throw new RunStopped(FULL_DISK);
    return 0;
  } finally {
    await sandbox.close();
  }
}

/** Returns 1 if the script exits 0 in time, else 0. Rejects if it cannot start. */
export async function runScriptScore(score: ScriptScore, scope: Scope, site: ScriptSite, signal: AbortSignal): Promise<number> {
  if (site.isLast) return runInRoot(score, scope, site, signal);
  // The script gets a copy at the root's own path, and the root is put back for the next score.
  const kept = `${site.root}.kept`;
  fs.renameSync(site.root, kept);
  try {
    await copyTree(kept, site.root, (file) => isUnreadableStandIn(file) && UNREADABLE, signal);
    return await runInRoot(score, scope, site, signal);
  } finally {
    await removeCopy(site.root);
    fs.renameSync(kept, site.root);
  }
}
