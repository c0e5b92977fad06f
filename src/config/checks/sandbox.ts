import { getAccess } from "../../catalog/tools.js";
import { allowsEntry, parseHostRule } from "../../net/hosts.js";
import { isInsideAny } from "../../util/files.js";
import { joinWords, quote } from "../../util/words.js";
import { type AgentConfig, hasWritingTools, type SandboxConfig } from "../agent-config.js";
import type { CheckContext } from "../reader.js";
import { listSubAgentNodes } from "../steps.js";
import { checkCredentials, findExtraCredentials } from "./credentials.js";
import { checkHidePattern } from "./patterns.js";

export const ISOLATION_STRENGTH = { none: 0, auto: 1, required: 2 };

/** The keys under which a sub-agent asks for more than it will get. */
function listWiderKeys(child: AgentConfig, caller: SandboxConfig): string[] {
  const { network, read, write, env, credentials, read_only, isolation } = child.sandbox;
  const writable = [...caller.write, ...(caller.read_only ? [] : [caller.root])];
  const asksMore = {
    network: network === true ? caller.network !== true : (network || []).some((host) => !allowsEntry(caller.network, host)),
    read: read.some((path) => !isInsideAny(path, [caller.root, ...caller.read, ...caller.write])),
    write: write.some((path) => !isInsideAny(path, writable)),
    env: env.some((entry) => !entry.includes("=") && !caller.env.includes(entry)),
    credentials: findExtraCredentials(credentials, caller.credentials).length > 0,
    read_only: caller.read_only && !read_only && hasWritingTools(child),
    isolation: ISOLATION_STRENGTH[isolation] < ISOLATION_STRENGTH[caller.isolation],
  };
  return Object.entries(asksMore).flatMap(([key, asks]) => (asks ? [`sandbox.${key}`] : []));
}

export function checkSandbox(context: CheckContext): void {
  const { agent, tree, reader, problems, trusts } = context;
  const { sandbox } = agent.config;
  const root = tree.get("sandbox", "root");
  if (root && !reader.where.files.stat(sandbox.root)?.isFolder) {
    const hint = "it is relative to this file; create it, or give --root for each run";
    problems.warning(root, "missing-root", `the root ${quote(root.value)} is not a folder`, hint);
  }
  if (sandbox.isolation === "none") {
    const hint = "use it only inside a container that is already isolated; otherwise write required or auto";
    problems.warning(tree.at("sandbox", "isolation"), "no-isolation", "commands will run with all of the user's rights", hint);
  }
  for (const key of ["hide", "protect"]) for (const pattern of tree.itemsAt("sandbox", key)) checkHidePattern(pattern, problems);
  for (const host of [...tree.itemsAt("sandbox"), ...tree.valuesAt("mcp")].flatMap((owner) => owner.itemsAt("network"))) {
    // An IPv6 address has colons in place of dots.
    if (typeof host.value !== "string" || /[.:]|^localhost$/.test(parseHostRule(host.value).host)) continue;
    const hint = "write a whole name, such as api.example.com; network: true allows every host, and network: false none";
    problems.warning(host, "dotless-host", `${quote(host.value)} is read as the name of one host`, hint);
  }
  if (!trusts("sandbox")) return;
  checkCredentials(context);
  for (const tool of sandbox.network ? [] : tree.itemsAt("tools").filter(({ text }) => getAccess(text) === "network"))
    problems.warning(tool, "fetch-without-network", `${tool.text} can reach no host`, "list the hosts in sandbox.network");
  for (const { config, file } of agent.subAgents) {
    const keys = listWiderKeys(config, sandbox);
    const entry = listSubAgentNodes(tree).find((item) => reader.resolveNodePath(item) === file);
    if (!keys.length || !entry) continue;
    const message = `the sub-agent "${config.name}" asks for more than this agent has, in ${joinWords(keys, "and")}`;
    problems.warning(entry, "sub-agent-narrowed", message, "it will get only what both allow; narrow it, or widen this agent");
  }
}
