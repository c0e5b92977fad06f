// All that is kept for a run beside its journal lies in one folder.

import fs from "node:fs";
import path from "node:path";
import { removeFolder } from "../sandbox/files/file-system.js";
import { createDraftPath } from "../util/paths.js";

/** The part of the store of runs that is needed here. */
export interface RunFolders {
  workspacesFolder: string;
}

export const getRunFolder = ({ workspacesFolder }: RunFolders, id: string): string => path.join(workspacesFolder, id);

/** Removes a run's copy of its root and its checkpoints. The caller holds the run's lock. */
export function removeRunFolder(store: RunFolders, id: string): void {
  removeFolder(getRunFolder(store, id));
}

/** Replaces a file whole or not at all, also on a full disk. */
export function writeAtomically(file: string, content: string): void {
  const draft = createDraftPath(file);
  try {
    fs.writeFileSync(draft, content, { flag: "wx" });
    fs.renameSync(draft, file);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}
