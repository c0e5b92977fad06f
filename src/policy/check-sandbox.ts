import path from "node:path";
import { listServers, listSkills } from "../config/agent-config.js";
import type { ReachedPaths } from "../config/agent-policy.js";
import { ISOLATION_STRENGTH } from "../config/checks/sandbox.js";
import type { Place } from "../config/diagnostic.js";
import { resolvePath } from "../config/files.js";
import { Reader } from "../config/reader.js";
import { findSkillFile } from "../config/skills.js";
import type { Path } from "../config/yaml/node.js";
import { findExtraHosts, type Network } from "../net/hosts.js";
import { isInside, isInsideAny } from "../util/files.js";
import type { Inspection } from "./inspection.js";

function checkRoot(inspection: Inspection): void {
  const { agent, policy, known, where } = inspection;
  const { root } = policy.sandbox;
  const given = known.isTop ? known.settings?.root : undefined;
  const isWritten = agent.tree.get("sandbox", "root") !== undefined;
  // The default, the current directory, counts only where a run works in it.
  if (!root || !(given || isWritten || (known.isTop && !known.settings?.copy))) return;
  const real = where.files.identify(path.resolve(where.cwd, given ?? agent.config.sandbox.root));
  if (isInside(real, root)) return;
  const source = given ? " (from --root)" : isWritten ? "" : " (the current directory)";
  const hint = `give sandbox.root or --root a folder within ${root}`;
  inspection.refuse(["sandbox", "root"], `the root ${real}${source}`, hint);
}

/** A path counts by where its links lead, as it does in a run. */
export function checkPath(inspection: Inspection, use: "read" | "write" | "workspace", at: Place | Path, file: string): void {
  const { agent, policy, known, where } = inspection;
  const { root, read, write } = policy.sandbox;
  // A workspace stands in for the root, so `root` bounds it. It is only copied, so what may be read is allowed too.
  const listed = use === "workspace" ? root && (read ?? []) : policy.sandbox[use];
  if (!listed) return;
  const top = root ?? where.files.identify(known.settings?.root ?? agent.config.sandbox.root);
  const real = where.files.identify(file);
  if (isInsideAny(real, [top, ...listed, ...(write ?? [])])) return;
  const [verb, key] = use === "write" ? ["writing", "sandbox.write"] : ["reading", "sandbox.read"];
  inspection.refuseUnlisted(at, `${verb} ${real}`, key, listed);
}

function checkPaths(inspection: Inspection): void {
  const { agent, where } = inspection;
  const { tree } = agent;
  const reader = new Reader(where);
  const prompts = tree.itemsAt("system_prompt").flatMap((part) => part.get("file") ?? []);
  const read = [...tree.itemsAt("sandbox", "read"), ...prompts, ...tree.itemsAt("skills")];
  for (const node of read) checkPath(inspection, "read", node.place, reader.resolveNodePath(node));
  for (const node of tree.itemsAt("sandbox", "write")) checkPath(inspection, "write", node.place, reader.resolveNodePath(node));
  for (const [name, input] of Object.entries(agent.config.inputs)) {
    if (input.type !== "file" || input.default === undefined) continue;
    checkPath(inspection, "read", ["inputs", name, "default"], resolvePath(String(input.default), where.cwd, where.home));
  }
  // A folder of skills may hold links to others, and so may a skill's own file.
  const inSkills = listSkills(agent).flatMap(({ folder }) => [folder, findSkillFile(folder, where.files) ?? folder]);
  for (const entry of tree.itemsAt("skills")) {
    const top = reader.resolveNodePath(entry);
    const isLinked = (file: string): boolean => !isInside(where.files.identify(file), where.files.identify(top));
    for (const file of inSkills) if (isInside(file, top) && isLinked(file)) checkPath(inspection, "read", entry.place, file);
  }
}

export function checkReachedPaths(inspection: Inspection, reached: ReachedPaths): void {
  const { root } = inspection.policy.sandbox;
  if (root && reached.root && !isInside(reached.root, root))
    inspection.refuse(["sandbox", "root"], `the root ${reached.root}`, "a link on the way to it has changed");
  for (const use of ["read", "write"] as const)
    for (const file of reached[use]) checkPath(inspection, use, ["sandbox", use], file);
}

function checkIsolation(inspection: Inspection): void {
  const { agent, policy, known } = inspection;
  const given = known.settings?.isolation;
  const [asked, weakest = "none"] = [given ?? agent.config.sandbox.isolation, policy.sandbox.isolation];
  if (ISOLATION_STRENGTH[asked] >= ISOLATION_STRENGTH[weakest] || (given && !known.isTop)) return;
  const source = given ? " (from --isolation or ODD_ISOLATION)" : "";
  const hint = `use isolation: ${weakest}, or ask the policy's owner to write isolation: ${asked} under its \`sandbox\``;
  inspection.refuse(["sandbox", "isolation"], `isolation: ${asked}${source}`, hint);
}

function checkNetworks(inspection: Inspection): void {
  const { config, tree } = inspection.agent;
  const { network: allowed = true } = inspection.policy.sandbox;
  const listed = Array.isArray(allowed) ? allowed : [];
  const check = (asked: Network, ...keys: string[]): void => {
    for (const host of findExtraHosts(asked, allowed)) {
      const entry = tree.itemsAt(...keys).find(({ value }) => String(value).toLowerCase() === host);
      inspection.refuseUnlisted(entry?.place ?? keys, `reaching ${host}`, "sandbox.network", listed);
    }
  };
  check(config.sandbox.network, "sandbox", "network");
  for (const [name, { network = false }] of listServers(config)) check(network, "mcp", name, "network");
}

export const SANDBOX_CHECKS = [checkRoot, checkPaths, checkIsolation, checkNetworks];
