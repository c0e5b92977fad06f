// What the main thread and the stamp worker share.

/**
 * The files of one folder. `stamps` has four numbers for each name: the inode and change time of the original, then of the copy.
 */
export interface FolderStamps {
  original: string;
  copy: string;
  /** Joined by slashes, since one long string is quicker to send than many short ones. */
  names: string;
  stamps: number[];
}

export interface StampJob {
  folders: FolderStamps[];
  /** One for each folder, in shared memory. It is 0 until one of the threads has come to the folder. */
  states: Uint8Array;
}

export const UNCHANGED = 1;
export const TAKEN_BY_MAIN_THREAD = 2;
