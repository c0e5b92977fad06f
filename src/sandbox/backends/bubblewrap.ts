import fs from "node:fs";
import path from "node:path";
import { isInside, isInsideAny, readFolderNames, realPaths, tryLstat, tryStat } from "../../util/files.js";
import { locateSupervisor } from "../../util/own-files.js";
import { redirect, shownPaths } from "../spec.js";
import type { BackendOptions, IsolationBackend } from "./backend.js";
import type { Layout } from "./layout.js";
import { findToolchains } from "./toolchains.js";

const SYSTEM = ["/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const NEVER_BLANKED = [...SYSTEM, "/usr/local", "/usr/lib", "/usr/share"];
const INSIDE = "/run/odd";
const MAX_SHARED_MEMORY_BYTES = 256 * 2 ** 20;
/** Root can read these files in /etc without any capability. */
const SYSTEM_SECRETS = ["shadow", "shadow-", "gshadow", "gshadow-", "ssl/private", "krb5.keytab"];
/** An old bubblewrap fails with these errors on options that the sandbox can do without. */
const NO_SIZE = /Unknown option --size/;
const NO_HARDENING = /Unknown option --disable-userns|max_user_namespaces: /;

/** The arguments of one mount. The last is where it appears. */
type Mount = string[];

const isRoot = (): boolean => process.getuid?.() === 0;
const mountPoint = (mount: Mount): string => mount.at(-1) ?? "";
const readOnly = (file: string): Mount => ["--ro-bind", file, file];
const writable = (file: string): Mount => ["--bind", file, file];
const mask = (file: string): Mount => (tryStat(file)?.isDirectory() ? ["--tmpfs", file] : ["--ro-bind", "/dev/null", file]);

function systemMounts(network: boolean): Mount[] {
  const mounts = SYSTEM.flatMap((folder): Mount[] => {
    const stats = tryLstat(folder);
    if (!stats) return [];
    return [stats.isSymbolicLink() ? ["--symlink", fs.readlinkSync(folder), folder] : readOnly(folder)];
  });
  // With systemd this is a link into /run.
  const resolver = network ? realPaths(["/etc/resolv.conf"]).filter((file) => !isInsideAny(file, SYSTEM)) : [];
  const hostKeys = readFolderNames("/etc/ssh").flatMap((name) => (name.endsWith("_key") ? `ssh/${name}` : []));
  const secrets = isRoot() ? realPaths([...SYSTEM_SECRETS, ...hostKeys].map((name) => `/etc/${name}`)) : [];
  return [...mounts, ...resolver.map(readOnly), ...secrets.map(mask)];
}

/** Commands can write the folders that stand in for /tmp and HOME. A link left on the way to a mount must not be followed. */
function clearLinks(backing: string, relative: string): void {
  let current = backing;
  for (const part of relative.split("/").filter(Boolean)) {
    current = path.join(current, part);
    const stats = tryLstat(current);
    if (stats?.isSymbolicLink()) fs.unlinkSync(current);
    if (!stats?.isDirectory()) return;
  }
}

export function bubblewrap(program: string, options: BackendOptions): IsolationBackend {
  const { spec, getNetwork, scratch, home } = options;
  const declared = shownPaths(spec);
  // The run's own home takes the place of the user's, so that a declared ~/.npm is where npm looks for it.
  const ownHome = isInsideAny(home, declared) || home === "/" || !path.isAbsolute(home) ? `${INSIDE}/home` : home;
  const parent = path.dirname(spec.root);
  const own: [visible: string, real: string][] = [
    [ownHome, scratch.home],
    ["/tmp", scratch.tmp],
  ];
  const [holder] = own.find(([visible]) => isInside(parent, visible)) ?? [];
  // A write beside the root must fail. But tools need /tmp, HOME and its folders with a dot, unless those hold a copy of a root.
  const isNeeded = holder && (parent === holder || (path.relative(holder, parent).startsWith(".") && !spec.copiedFrom));
  const showsSiblings = isInsideAny(parent, SYSTEM) && !NEVER_BLANKED.includes(parent);
  const blanked = (holder || showsSiblings) && !isNeeded && !isInsideAny(parent, declared) ? [parent] : [];
  const inSystem = (file: string): boolean => isInsideAny(file, SYSTEM) && !isInsideAny(file, [ownHome, ...blanked]);
  const toolchains = findToolchains(options, (file) => inSystem(file) || isInsideAny(file, declared));
  const tools = toolchains.paths;
  const paths = {
    home: ownHome,
    tmp: "/tmp",
    io: `${INSIDE}/io`,
    gitIgnore: `${INSIDE}/ignore`,
    proxySocket: `${INSIDE}/proxy.sock`,
    supervisor: `${INSIDE}/supervisor.cjs`,
  };
  const lacking = new Set<RegExp>();

  function maskFolder(folder: string, tracked: string[]): Mount {
    const names = tracked.flatMap((file) => (file !== folder && isInside(file, folder) ? path.relative(folder, file) : []));
    return names.length ? ["--ro-bind", scratch.makeBlanks(names), folder] : mask(folder);
  }

  function buildMounts(layout: Layout): Mount[] {
    const links = spec.links.filter(([written]) => !inSystem(written) && !isInsideAny(written, [...declared, ...tools]));
    const outermost = links.filter(([written]) => !links.some(([other]) => other !== written && isInside(written, other)));
    // The layout hides what lies in the declared paths; an --env-file may as well lie in /etc or /opt.
    const isShownAnyway = (file: string): boolean => !isInsideAny(file, declared) && (inSystem(file) || isInsideAny(file, tools));
    const alwaysHidden = [
      ...realPaths(spec.alwaysHidden).filter(isShownAnyway),
      ...(isInsideAny(scratch.path, declared) ? [scratch.path] : []),
    ];
    const mounts: Mount[] = [
      ...systemMounts(spec.network === true),
      ...blanked.map(mask),
      ["--proc", "/proc"],
      ["--dev", "/dev"],
      // Where a tmpfs cannot be limited, shared memory lies on the disk, with the run's /tmp.
      [...(lacking.has(NO_SIZE) ? ["--bind", scratch.tmp] : ["--size", String(MAX_SHARED_MEMORY_BYTES), "--tmpfs"]), "/dev/shm"],
      ["--bind", scratch.tmp, paths.tmp],
      ["--bind", scratch.home, paths.home],
      ["--bind", scratch.io, paths.io],
      ["--ro-bind", scratch.gitIgnore, paths.gitIgnore],
      ["--ro-bind", locateSupervisor(), paths.supervisor],
      ...(Array.isArray(getNetwork()) ? [["--ro-bind", scratch.proxySocket, paths.proxySocket]] : []),
      ...tools.map((file) => ["--ro-bind-try", file, file]),
      ...[...new Map(outermost)].map(([written, real]) => ["--symlink", real, written]),
      ...layout.readable.map(readOnly),
      ...[...layout.writable, ...layout.pinned].map(writable),
      ...layout.readOnlyMounts.map(readOnly),
      ...layout.redacted.map(([file, text]) => ["--ro-bind", scratch.makeFile(text), file]),
      ...layout.hiddenFolders.map((folder) => maskFolder(folder, layout.tracked)),
      ...[...layout.hiddenFiles, ...alwaysHidden].map(mask),
    ];
    for (const [link, real] of toolchains.links)
      if (!mounts.some((mount) => isInside(mountPoint(mount), link))) mounts.push(["--symlink", real, link]);
    // Where an original is in view, no link can take its place, so the mounts of its copy are repeated there.
    for (const [original, copy] of spec.redirects ?? []) {
      if (outermost.some(([written]) => written === original) || !tryStat(original)) continue;
      const inCopy = mounts.filter((mount) => isInside(mountPoint(mount), copy));
      mounts.push(...inCopy.map((mount) => [...mount.slice(0, -1), redirect(mountPoint(mount), [[copy, original]])]));
    }
    // A mount covers those made before it, so the outer ones go first. Among equals the order above holds.
    return mounts.sort((a, b) => mountPoint(a).length - mountPoint(b).length);
  }

  return {
    paths,
    system: [...SYSTEM, ...tools, "/proc", "/dev"],
    // For root, tar restores owners, and the sandbox has no other user.
    env: { ...toolchains.env, ...(isRoot() && { TAR_OPTIONS: "--no-same-owner" }) },
    hasOwnLoopback: true,
    besideRoot: isNeeded && !spec.copiedFrom && !isInsideAny(parent, declared) ? redirect(parent, own) : undefined,

    prefix(layout) {
      const mounts = buildMounts(layout);
      for (const target of mounts.map(mountPoint))
        for (const [visible, real] of own) if (isInside(target, visible)) clearLinks(real, path.relative(visible, target));
      // The mounts are locked without this option too. It only keeps more of the kernel out of reach.
      const hardening = lacking.has(NO_HARDENING) ? [] : ["--disable-userns"];
      const remounted = [
        ...mounts.filter(([kind]) => kind === "--tmpfs").map(mountPoint),
        // /dev is a tmpfs too, which could take half of the machine's memory. Its devices stay writable.
        ...["/dev", "/"].filter((folder) => !layout.writable.includes(folder)),
      ];
      return [
        program,
        ...["--unshare-all", "--unshare-user", ...hardening, ...(spec.network === true ? ["--share-net"] : [])],
        ...["--cap-drop", "ALL", "--die-with-parent", "--new-session"],
        ...mounts.flat(),
        ...remounted.flatMap((folder) => ["--remount-ro", folder]),
        ...["--chdir", "/", "--"],
      ];
    },

    dropOptionalFeature(error) {
      const feature = [NO_SIZE, NO_HARDENING].find((symptom) => symptom.test(error) && !lacking.has(symptom));
      if (feature) lacking.add(feature);
      return feature !== undefined;
    },
  };
}
