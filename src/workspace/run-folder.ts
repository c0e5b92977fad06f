import { removeFolder } from "../sandbox/files/file-system.js";

/** Removes a run's copy of its root and its checkpoints. The caller holds the run's lock. */
export const removeRunFolder = (store: { runFolder(id: string): string }, id: string): void => removeFolder(store.runFolder(id));
