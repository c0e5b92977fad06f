// Guesses from what a command printed that the sandbox stopped it, and names the key that would allow it.
import path from "node:path";
import type { Network } from "../net/hosts.js";
import { isInside, isInsideAny } from "../util/files.js";
import { unique } from "../util/json.js";
import type { Layout } from "./backends/layout.js";
import type { FileGuards } from "./files/guards.js";
import { whyAutoRun, whyHidden, whyProtected, whyRedacted } from "./files/refusals.js";
import { anyOf } from "./files/secret-files.js";
import type { Exit } from "./supervisor/protocol.js";

const NO_NETWORK =
  /Could not resolve|failure in name resolution|Network is unreachable|Name or service not known|EAI_AGAIN|ENETUNREACH|ENOTFOUND/i;
const UNRESOLVED_HOST = /(?:Could not resolve host:|getaddrinfo (?:EAI_AGAIN|ENOTFOUND)) ([\w-]+(?:\.[\w-]+)+)/;
const NO_SERVER = /Connection refused|ECONNREFUSED|Failed to connect|Couldn't connect/i;
const REFUSED_PORT = /(?:connect to|ECONNREFUSED) (?:localhost|127\.0\.0\.1|::1)(?::| port )(\d+)/;
const NOT_WRITABLE = /Read-only file system|EROFS|Device or resource busy|EBUSY/i;
const MASKED = anyOf(NOT_WRITABLE, /Permission denied|EACCES|Operation not permitted/);
/** Seatbelt refuses a write with another error than bubblewrap does. */
const REFUSED = anyOf(NOT_WRITABLE, /Operation not permitted|EPERM/);
const GIT_CANNOT_READ = /unsupported file type|can only add regular|unable to index file|cannot hash/;
const PACKAGES = /node_modules|site-packages|ERR_PNPM/;
const NOT_THERE = /No such file or directory|ENOENT|Directory nonexistent/i;
const SCANNED_LENGTH = 4000;
/** These programs only show files, in which an error message is no sign that the sandbox has stopped anything. */
const SHOWS_FILES = /^\s*(cat|cd|[ef]?grep|rg|head|tail|sed|nl|git (diff|grep|log|show))\b/;

/** Returns the ends of the outputs in which to look for errors. A pipe hides the exit code, so standard output counts too. */
export function selectErrorText(script: string, { code, stdout, stderr }: Exit): string {
  const parts = script.replace(/'[^']*'|"[^"$`]*"/g, "").split(/[|;&\n]+/);
  // A part that is left over from `2>&1` or a substitution is not such a program.
  const onlyShowsFiles = !code && !/\$\(|`/.test(script) && parts.every((part) => !part.trim() || SHOWS_FILES.test(part));
  const ends = (onlyShowsFiles ? [stderr] : [stderr, stdout]).map(({ head, tail }) => (tail || head).slice(-SCANNED_LENGTH));
  return ends.join("\n").trim();
}

const selectLines = (output: string, pattern: RegExp): string =>
  pattern.test(output) ? output.replace(/^.*$/gm, (line) => (pattern.test(line) ? line : "")) : "";

/** The words, and so the paths, in the lines that match. */
export const listWords = (output: string, pattern: RegExp): string[] =>
  unique(selectLines(output, pattern).match(/[^\s'"‘’`:,]+/g) ?? []);

export function explainNetwork(output: string, network: Network): string | undefined {
  if (network === true) return undefined;
  if (NO_NETWORK.test(output)) {
    const rule = network ? "reaches only the hosts in sandbox.network, through HTTPS_PROXY" : "has no network";
    const host = UNRESOLVED_HOST.exec(output)?.[1];
    return `The sandbox ${rule}. ${host ? `To allow it, add "${host}"` : "To allow a host, add it"} to sandbox.network in the agent file.`;
  }
  if (!NO_SERVER.test(output)) return undefined;
  const port = REFUSED_PORT.exec(output)?.[1];
  const fix = `If it runs outside the sandbox, add ${port ? `"localhost:${port}"` : "its host:port"} to sandbox.network in the agent file.`;
  return `If you started the server, check that it is running and listens on that port. ${fix}`;
}

export function explainGuardedFile(output: string, { spec, storeLinks }: FileGuards, layout: Layout): string | undefined {
  const masked = [...layout.hiddenFiles, ...layout.hiddenFolders];
  const show = (file: string): string => (isInside(file, spec.root) ? path.relative(spec.root, file) : file);
  const causes: [files: string[], symptom: RegExp, explain: typeof whyHidden][] = [
    [masked, GIT_CANNOT_READ, (name, file) => `${whyHidden(name, file, spec)} To make git skip it, add: -- . ':!${name}'`],
    [masked, MASKED, whyHidden],
    // A hidden folder looks empty.
    [layout.hiddenFolders, NOT_THERE, whyHidden],
    [layout.redacted.map(([file]) => file), REFUSED, whyRedacted],
    [layout.protected, REFUSED, whyProtected],
    [layout.autoRun, REFUSED, whyAutoRun],
    [layout.storeLinks, REFUSED, (name) => storeLinks.requestCopy(name)],
    [layout.readOnlyMounts, NOT_WRITABLE, (name) => `${name} is protected: no agent may change its own files, or git's config.`],
  ];
  for (const [files, symptom, explain] of causes) {
    const words = listWords(output, symptom);
    const paths = words.map((word) => path.resolve(spec.root, word));
    // A relative path may be from any folder.
    const endings = words.map((word) => word.replace(/^(\.\.?\/)*/, "/"));
    const file = files.find((each) => paths.some((named) => isInside(named, each)) || endings.some((end) => each.endsWith(end)));
    if (file) return explain(show(file), file, spec);
  }
  // Package managers name a file in many ways, and often not at all.
  if (layout.storeLinks[0] && PACKAGES.test(selectLines(output, REFUSED)))
    return storeLinks.requestCopy(show(layout.storeLinks[0]));
  if (!/Read-only file system|EROFS/i.test(output)) return undefined;
  const root = spec.readOnly ? "sandbox.read_only is set, so only" : "Only the root,";
  return `${root} /tmp and HOME can be written. To allow a path, add it to sandbox.write in the agent file.`;
}

/** `system` is what commands see beside the layout. */
export function explainMissingPath(output: string, root: string, layout: Layout, system: string[]): string | undefined {
  const paths = listWords(output, NOT_THERE).flatMap((word) => (/^(\.\.)?\/./.test(word) ? path.resolve(root, word) : []));
  // /tmp is the sandbox's own, but where the root lies in it, what is missing around the root is the user's.
  const around = /^\/tmp\/[^/]+/.exec(root) ?? [];
  const isSeen = (file: string): boolean =>
    isInsideAny(file, [...layout.readable, ...layout.writable]) || (isInsideAny(file, system) && !isInsideAny(file, around));
  const outside = paths.find((file) => !isSeen(file));
  const fix = "To allow it, add it to sandbox.read or sandbox.write in the agent file.";
  return outside && `${outside} is outside the sandbox, whose root is ${root}. ${fix}`;
}
