import fs from "node:fs";
import path from "node:path";
import { attempt, codeOf } from "./errors.js";

export interface Claim {
  /** The ids of the other live processes that claim the same name. */
  rivals(): number[];
  release(): void;
}

/** When a process began, which tells it from a later one with the same id. Empty where the system does not say. */
function birthOf(pid: number): string | undefined {
  if (process.platform === "linux") {
    const stat = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "latin1"));
    const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields?.[0] === "Z" ? undefined : fields?.[19];
  }
  try {
    process.kill(pid, 0);
    return "";
  } catch (error) {
    return codeOf(error) === "EPERM" ? "" : undefined;
  }
}

let ownBirth: string | undefined;
const ownFiles = new Set<string>();

/** As a link to another, if there is one. A batch makes and drops a claim for each row, and ext4 is slow to reuse an inode. */
function createEmpty(file: string): void {
  const [other = ""] = ownFiles;
  try {
    fs.linkSync(other, file);
  } catch {
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    fs.writeFileSync(file, "", { flag: "wx" });
  }
  ownFiles.add(file);
}

/** The live processes that claim `name`. A claim dies with its process, so a crash leaves nothing to clear by hand. */
export function claimants(folder: string, name: string, except?: string): number[] {
  const entries = attempt(() => fs.readdirSync(folder)) ?? [];
  return entries.flatMap((entry) => {
    const [claimed, pid, birth] = entry.split("@");
    if (claimed !== name || entry === except) return [];
    if ((birthOf(Number(pid)) ?? "dead") === birth) return [Number(pid)];
    attempt(() => fs.unlinkSync(path.join(folder, entry)));
    return [];
  });
}

/** Everyone writes a file of their own and then looks for the others', so of two who race, at least one sees the other. */
export function claim(folder: string, name: string): Claim {
  ownBirth ??= birthOf(process.pid) ?? "";
  const entry = [name, process.pid, ownBirth, Math.random().toString(36).slice(2)].join("@");
  const file = path.join(folder, entry);
  createEmpty(file);
  return {
    rivals: () => claimants(folder, name, entry),
    release() {
      ownFiles.delete(file);
      attempt(() => fs.unlinkSync(file));
    },
  };
}
