import { isInside, isInsideAny, realPaths } from "../../util/files.js";
import { locateSupervisor } from "../../util/own-files.js";
import { listFoldersAbove } from "../files/file-system.js";
import { isGitConfig, isRegistrySettings, readWithoutCredentials } from "../files/secret-files.js";
import type { BackendOptions, IsolationBackend } from "./backend.js";
import type { Layout } from "./layout.js";
import { findToolchains } from "./toolchains.js";

const SANDBOX_EXEC = "/usr/bin/sandbox-exec";

const SYSTEM = [
  ...["/usr", "/bin", "/sbin", "/opt", "/dev", "/private/etc", "/private/var/db/timezone", "/private/var/select", "/nix/store"],
  ...["/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library/Apple", "/Library/Developer"],
  ...["/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app"],
  // Apple's git, make, cc and python3 refuse to start unless this file says that Xcode's licence is accepted.
  "/Library/Preferences/com.apple.dt.Xcode.plist",
];
/** `xcode-select` keeps its choice in one of these links, which only root can change. */
const XCODE_LINKS = ["/private/var/select/developer_dir", "/private/var/db/xcode_select_link"];
/** The extension marks the terminals that were opened in this sandbox, so the user's own stay closed. */
const TERMINAL_RULES = [
  "(allow pseudo-tty)",
  '(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))',
  '(deny file-read-data (regex #"^/dev/ttys[0-9]+$"))',
  '(allow file-read-data file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
];
const OPEN_NETWORK = [
  '(allow network* (local ip "*:*") (remote ip "*:*"))',
  '(allow network-outbound (literal "/private/var/run/mDNSResponder"))',
];
const LOOPBACK = [
  '(allow network-bind network-inbound (local ip "localhost:*"))',
  '(allow network-outbound (remote ip "localhost:*"))',
];
const SERVICES = ["system.opendirectoryd.libinfo", "system.logger", "system.notification_center"];
const NETWORK_SERVICES = ["SystemConfiguration.DNSConfiguration", "SystemConfiguration.configd", "trustd.agent"];
/** Facts about the machine. Not kern.procargs and kern.procargs2, which give any process's environment. */
const SYSCTLS = [
  ...["kern.argmax", "kern.boottime", "kern.hostname", "kern.maxfiles", "kern.maxfilesperproc", "kern.maxproc", "kern.ngroups"],
  ...["kern.secure_kernel", "kern.usrstack64", "kern.version", "sysctl.proc_cputype", "sysctl.proc_translated", "vm.loadavg"],
];
const SYSCTL_PREFIXES = ["hw.", "machdep.cpu.", "kern.os", "kern.proc.pid.", "kern.proc.pgrp.", "net.routetable."];
/** F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that is open only for reading. */
const WRITING_FCNTLS = [80, 110];

const text = (value: string): string => `"${value.replace(/[\\"]/g, "\\$&")}"`;

/** A rule without a filter would be about everything, so no values make no rule. */
function rule(action: string, filter: string, values: string[]): string[] {
  return values.length ? [`(${action} ${values.map((value) => `(${filter} ${text(value)})`).join(" ")})`] : [];
}

/** In a profile the last rule that matches wins. */
export function seatbeltProfile(layout: Layout, system: string[], { spec, getNetwork, scratch }: BackendOptions): string {
  const own = [scratch.home, scratch.tmp, scratch.io];
  const services = [...SERVICES, ...(getNetwork() ? NETWORK_SERVICES : [])].map((name) => `com.apple.${name}`);
  const supervisor = locateSupervisor();
  // Seatbelt cannot put another text in a file's place, so a file with credentials is hidden as a whole.
  // git's config is the exception, since git cannot start without it.
  const isNeededByGit = (file: string): boolean =>
    isGitConfig(file) || (layout.gitControls.includes(file) && !isRegistrySettings(file));
  const redacted = layout.redacted.map(([file]) => file);
  const masked = [...layout.hiddenFiles, ...layout.hiddenFolders];
  const hidden = [...masked, ...redacted.filter((file) => !isNeededByGit(file)), ...spec.alwaysHidden];
  const above = listFoldersAbove([...masked, ...layout.autoRun, ...layout.storeLinks, ...redacted], layout.writable);
  const aroundRoot = hidden.filter((folder) => isInside(spec.root, folder));
  const others = hidden.filter((file) => !aroundRoot.includes(file));
  const inRoot = (trees: string[]): string[] => (aroundRoot.length ? trees.filter((tree) => isInside(tree, spec.root)) : []);
  return [
    "(version 1)",
    "(deny default)",
    // The default does not cover these two. The first shows other processes, and with them odd's environment.
    "(deny process-info*)",
    `(deny system-fcntl (fcntl-command ${WRITING_FCNTLS.join(" ")}))`,
    "(allow process-exec process-fork file-read-metadata ipc-posix-sem ipc-posix-shm system-socket)",
    "(allow signal process-info* (target same-sandbox))",
    ...rule("allow sysctl-read", "sysctl-name", [...SYSCTLS, "kern.grade_cputype"]),
    ...rule("allow sysctl-read", "sysctl-name-prefix", SYSCTL_PREFIXES),
    // Java asks for the type of the processor by passing a value, which counts as a write.
    ...rule("allow sysctl-write", "sysctl-name", ["kern.grade_cputype"]),
    ...rule("allow mach-lookup", "global-name", services),
    ...rule("allow file-read*", "literal", ["/", scratch.gitIgnore, supervisor]),
    ...rule("allow file-read*", "subpath", [...system, ...layout.readable]),
    ...rule("allow file-read* file-write*", "subpath", [...own, ...layout.writable, "/dev/fd"]),
    ...rule("allow file-write-data", "literal", ["/dev/null", "/dev/zero", "/dev/stdout", "/dev/stderr"]),
    ...TERMINAL_RULES,
    ...(spec.network === true ? OPEN_NETWORK : LOOPBACK),
    ...rule("allow network*", "subpath", [...own, scratch.proxySocket]),
    // The last rule that matches decides, so a root inside ODD_HOME is allowed again.
    ...rule("deny file-read-data file-write*", "subpath", aroundRoot),
    ...rule("allow file-read-data", "subpath", inRoot([spec.root])),
    ...rule("allow file-write*", "subpath", inRoot(layout.writable)),
    ...rule("deny file-write*", "subpath", layout.readOnlyMounts),
    ...rule("deny file-read-data file-write*", "subpath", others),
    ...rule("allow file-read-data", "literal", isInsideAny(supervisor, hidden) ? [supervisor] : []),
    // Rules go by path here, so a renamed folder would take a hidden file out from under its rule.
    ...rule("deny file-write-unlink", "literal", [...layout.pinned, ...above]),
  ].join("\n");
}

/** Commands cannot read an `.npmrc` that has credentials, so its registries are passed to npm and pnpm as variables. */
export function listRegistryVariables(root: string): Record<string, string> {
  const settings = readWithoutCredentials(`${root}/.npmrc`)?.matchAll(/^\s*((?:@[\w.-]+:)?registry)\s*=\s*(\S+)/gm) ?? [];
  return Object.fromEntries([...settings].map(([, key, url = ""]) => [`npm_config_${key}`, url]));
}

export function seatbelt(setting: BackendOptions): IsolationBackend {
  const { spec, scratch } = setting;
  const toolchains = findToolchains(setting, (file) => isInsideAny(file, [...SYSTEM, spec.root]));
  // Xcode can have any name, and its tools need the whole application around their folder.
  const xcode = realPaths(XCODE_LINKS).map((folder) => folder.replace(/\/Contents\/Developer$/, ""));
  const system = [...SYSTEM, ...XCODE_LINKS, ...xcode, ...realPaths(toolchains.paths)];
  const { tmp, io, gitIgnore, proxySocket } = scratch;
  return {
    paths: { home: scratch.home, tmp, io, gitIgnore, proxySocket, supervisor: locateSupervisor() },
    system,
    env: { ...listRegistryVariables(spec.root), ...toolchains.env },
    prefix: (layout) => [SANDBOX_EXEC, "-p", seatbeltProfile(layout, system, setting)],
  };
}
