import fs from "node:fs";

/** Empty for a process that has ended meanwhile. */
function read(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** The proportional set size of all that this process has started, in MB. A shared page is divided among its processes. */
export function measureDescendants() {
  const pids = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  const parents = new Map(pids.map((pid) => [pid, /^PPid:\s+(\d+)/m.exec(read(pid, "status"))?.[1]]));
  const isDescendant = (pid) => parents.has(pid) && (parents.get(pid) === String(process.pid) || isDescendant(parents.get(pid)));
  const kilobytes = pids.filter(isDescendant).map((pid) => Number(/^Pss:\s+(\d+)/m.exec(read(pid, "smaps_rollup"))?.[1] ?? 0));
  return kilobytes.reduce((sum, each) => sum + each, 0) / 1024;
}
