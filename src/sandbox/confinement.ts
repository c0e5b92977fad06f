import fs from "node:fs";
import path from "node:path";
import { isUsualLoopback, parseHostRule } from "../net/hosts.js";
import { isInside, isInsideAny, relativePath, tryReadLink, tryStat } from "../util/files.js";
import { unique } from "../util/json.js";
import type { BackendOptions, IsolationBackend } from "./backends/backend.js";
import { bubblewrap } from "./backends/bubblewrap.js";
import { buildLayout, type Layout } from "./backends/layout.js";
import { seatbelt } from "./backends/seatbelt.js";
import { pointJavaToHome } from "./backends/toolchains.js";
import { backendFailed, bubblewrapMissing, IsolationUnavailable } from "./backends/unavailable.js";
import { copyCertificates, type WriteHomeFile } from "./certificates.js";
import { BesideRoot } from "./files/beside-root.js";
import { fileIdentity } from "./files/file-system.js";
import type { FileGuards } from "./files/guards.js";
import { escapePattern } from "./files/patterns.js";
import { isBlankPlaceholder, Placeholders } from "./files/placeholders.js";
import type { Protected } from "./files/protected.js";
import { restoreLinks } from "./files/protected-links.js";
import { listSome } from "./files/refusals.js";
import { buildGitConfig, readGlobalIgnore } from "./git/user-settings.js";
import { explainGuardedFile, explainMissingPath, explainNetwork, selectErrorText } from "./hints.js";
import type { HostProxy } from "./network/proxy.js";
import { findProgram } from "./programs.js";
import { isCoveredBy } from "./spec.js";
import { SupervisorClient } from "./supervisor/client.js";
import { type Exit, READY, type Relay } from "./supervisor/protocol.js";
import { addToolHints } from "./tool-hints.js";

/** Tries a write that must fail, prints that the sandbox has started, and becomes the supervisor. */
const PROLOGUE = `{ true > "$0"; } 2>/dev/null; echo ${READY}; exec "$@"`;

function createBackend(options: BackendOptions, untrusted: readonly string[]): IsolationBackend {
  if (process.platform === "darwin") return seatbelt(options);
  if (process.platform !== "linux")
    throw new IsolationUnavailable(`odd has none for ${process.platform}.`, "Run odd on Linux or macOS.");
  const program = findProgram("bwrap", options.env, untrusted);
  if (!program) throw bubblewrapMissing();
  return bubblewrap(program, options);
}

/** Starts supervisors on which the operating system enforces a spec, and knows when one is out of date. */
export class Confinement {
  readonly backend: IsolationBackend;
  /** Commands get these variables in place of the user's. */
  readonly env: Record<string, string>;
  /** Not even `sandbox.env` overrides these variables. They are known after `start`. */
  credentialEnv?: Record<string, string>;
  readonly besideRoot?: BesideRoot;
  readonly #placeholders: Placeholders;
  /** The links that commands may not change, with their targets. */
  readonly #links = new Map<string, string | undefined>();
  readonly #globalIgnore: ReturnType<typeof readGlobalIgnore>;
  #protected: Protected;
  #proxy?: HostProxy;
  #layout?: Layout;
  /** The files that have a mount on them. A mount follows the file, so it is lost when the user replaces that. */
  #mounted = new Map<string, string>();
  #masked = new Set<string>();
  #trackedWhenChecked?: Set<string>;
  /** What git in the sandbox must ignore because of its mounts. */
  #ignored: string[] = [];

  constructor(
    private readonly options: BackendOptions & { authorities?: string[] },
    private readonly guards: FileGuards,
  ) {
    const { spec, scratch, env, untrusted } = options;
    const { repository } = guards;
    this.backend = createBackend(options, repository.untrusted);
    const { paths, system, besideRoot } = this.backend;
    this.#placeholders = new Placeholders(guards.listWritable());
    this.#protected = guards.protected.scan();
    guards.hidden.refresh();
    const links = [...guards.autoRun.accept().links, ...spec.protectedLinks, ...this.#protected.links, ...repository.links()];
    for (const link of links) if (isInsideAny(link, guards.listWritable())) this.#links.set(link, tryReadLink(link));
    this.#writeHomeFile(".config/git/config", buildGitConfig(repository, paths.gitIgnore));
    this.#globalIgnore = readGlobalIgnore(repository, untrusted);
    if (besideRoot) this.besideRoot = new BesideRoot(spec.root, besideRoot);
    // Temporary files must not look like work that was written beside the root.
    const tmp = besideRoot === scratch.tmp ? ".odd" : "";
    fs.mkdirSync(path.join(scratch.tmp, tmp), { recursive: true });
    const certificates = options.getNetwork() ? copyCertificates(env, system, untrusted, this.#writeHomeFile) : {};
    const folders = { HOME: paths.home, TMPDIR: path.join(paths.tmp, tmp) };
    this.env = { ...pointJavaToHome(paths.home), ...this.backend.env, ...certificates, ...folders };
  }

  /** Says what isolation cannot hide in this root, and what git in the sandbox lacks. */
  listWarnings(): string[] {
    const tracked = listSome(this.guards.hidden.tracked().map((file) => relativePath(this.options.spec.root, file)));
    const warning =
      tracked && `git tracks ${tracked}, so commands can read from its history what is hidden. Take secrets out of git.`;
    return [warning || [], this.#globalIgnore.warning ?? []].flat();
  }

  /** Whether the supervisor is out of date. While the sandbox `isBusy` with a process, no new file is taken for the user's. */
  isStale(isBusy: boolean): boolean {
    const { spec, hidden, autoRun, storeLinks } = this.guards;
    const layout = this.#layout;
    if (!layout) return true;
    for (const { identity } of hidden.found.values()) if (!this.#masked.has(identity)) return true;
    const shown = new Map(layout.redacted);
    for (const [file, text] of hidden.redacted) if (shown.get(file) !== text && !hidden.found.has(file)) return true;
    for (const [file, identity] of this.#mounted) if (fileIdentity(tryStat(file)) !== identity) return true;
    const isCovered = (file: string): boolean =>
      isInsideAny(file, layout.readOnlyMounts) || layout.hiddenFolders.some((folder) => isCoveredBy(file, folder, spec.root));
    const guarded = [...(isBusy ? [] : autoRun.accept().paths), ...storeLinks.list()];
    return guarded.some((file) => !this.#mounted.has(file) && !isCovered(file)) || this.#lacksTrackedNames(layout);
  }

  /** After a checkout or a pull, git may track more in a hidden folder than its mask shows, and would commit that as deleted. */
  #lacksTrackedNames(layout: Layout): boolean {
    const { hidden, repository } = this.guards;
    if (!layout.hiddenFolders.length || !repository.folders() || repository.trackedNow() === this.#trackedWhenChecked)
      return false;
    this.#trackedWhenChecked = repository.trackedNow();
    const shown = new Set(layout.tracked);
    return hidden.tracked().some((file) => !shown.has(file) && isInsideAny(file, layout.hiddenFolders));
  }

  /** `git add -A` would fail on a masked file, and would add the placeholders of other sandboxes and runs. */
  updateGitIgnore(): void {
    const placeholders = [...this.guards.hidden.placeholders].filter(isBlankPlaceholder);
    const { spec, scratch } = this.options;
    const files = [...this.#ignored, ...placeholders].filter((file) => isInside(file, spec.root));
    const names = files.map((file) => escapePattern(relativePath(spec.root, file)).replaceAll(" ", "\\ ").replaceAll("\n", "?"));
    scratch.writeGitIgnore([this.#globalIgnore.patterns, ...names.map((name) => `/${name}`), ""].join("\n"));
  }

  /** Rejects with the cause and the fix where isolation does not work. */
  async start(): Promise<SupervisorClient> {
    const { spec, scratch, env } = this.options;
    const { backend, guards } = this;
    scratch.prepare();
    if (this.#layout) {
      guards.repository.rereadConfig();
      this.#protected = guards.protected.scan();
    }
    guards.storeLinks.copy();
    await this.#placeholders.ensure([...guards.repository.controls(), ...this.#protected.literals]);
    const { paths: placeholders, lockFolders } = this.#placeholders;
    const layout = buildLayout(guards, { links: [...this.#links.keys()], protected: this.#protected.paths, lockFolders });
    this.#layout = layout;
    this.#masked = new Set([...guards.hidden.found.values()].map(({ identity }) => identity));
    const alwaysHidden = spec.alwaysHidden.filter((file) => isInsideAny(file, backend.system));
    const redacted = layout.redacted.map(([file]) => file);
    const mounted = [...redacted, ...layout.readOnlyMounts, ...layout.writable, ...layout.readable, ...alwaysHidden];
    this.#mounted = new Map(mounted.map((file) => [file, fileIdentity(tryStat(file))]));
    // A folder that was made only to hold a placeholder takes other files too, which git must see.
    const blanks = [...placeholders.filter((file) => layout.readOnlyMounts.includes(file)), ...lockFolders];
    this.#ignored = [...layout.hiddenFiles, ...layout.hiddenFolders, ...redacted, ...blanks];
    this.updateGitIgnore();

    if (Array.isArray(this.options.getNetwork())) this.#proxy ??= await this.#openProxy();
    const probe = path.join(scratch.path, "probe");
    const prefix = [...backend.prefix(layout), "/bin/sh", "-c", PROLOGUE, probe];
    const supervisor = new SupervisorClient(prefix, backend.paths.supervisor, backend.paths.io, env.PATH);
    let error = await supervisor.started;
    if (!error && fs.existsSync(probe) && !isInsideAny(probe, layout.writable))
      error = "a write outside the sandbox was not stopped";
    if (!error) return supervisor;
    await supervisor.close();
    if (backend.dropOptionalFeature?.(error)) return this.start();
    throw backendFailed(error);
  }

  /** Commands get no proxy variables while there is no host to reach. */
  describeRelay(): Relay | undefined {
    const rules = this.#listHosts().map(parseHostRule);
    const ports = rules.flatMap(({ host, port }) => (isUsualLoopback(host) && port && port < 65_536 ? [port] : []));
    if (!rules.length) return undefined;
    return { socket: this.backend.paths.proxySocket, ports: this.backend.hasOwnLoopback ? unique(ports) : [] };
  }

  /** Guesses why the sandbox may have stopped a command. */
  hints(script: string, exit: Exit): string[] {
    const output = selectErrorText(script, exit);
    const failures = this.#proxy?.takeFailures() ?? [];
    const layout = this.#layout;
    if (failures.length || !output || !layout) return failures;
    const { spec, home, env } = this.options;
    const { system, paths } = this.backend;
    const general = [
      explainNetwork(output, spec.network || (this.#listHosts().length > 0 && this.#listHosts())),
      explainGuardedFile(output, this.guards, layout),
      explainMissingPath(output, spec.root, layout, [...system, paths.tmp, paths.io]),
    ].filter((hint) => hint !== undefined);
    const visible = [...system, ...layout.readable, ...layout.writable];
    const masked = ["/proc", "/dev", ...layout.hiddenFolders];
    return addToolHints(general, output, { spec, home, visible, masked, env });
  }

  /** Call it after each command. It returns what to tell the model. */
  restoreLinks(): string[] {
    return restoreLinks(this.#links).map((link) => `The link ${link} was put back: it leads to a protected file.`);
  }

  /** Takes its placeholders out of the root, where another sandbox's git would commit them. Call it while no command runs. */
  releaseFiles(): void {
    restoreLinks(this.#links);
    this.#placeholders.release();
  }

  /** Call it once no command is left. */
  close(): void {
    this.#proxy?.close();
    this.releaseFiles();
  }

  async #openProxy(): Promise<HostProxy> {
    const { spec, scratch, env, authorities = [] } = this.options;
    const credentials = spec.credentials.length ? await import("./credentials/interceptor.js") : undefined;
    const interceptor = await credentials?.createInterceptor(spec.credentials, authorities, this.#writeHomeFile);
    this.credentialEnv = interceptor?.env;
    const proxy = new (await import("./network/proxy.js")).HostProxy(this.#listHosts, env, interceptor);
    await proxy.listen(scratch.proxySocket);
    return proxy;
  }

  readonly #listHosts = (): readonly string[] => {
    const network = this.options.getNetwork();
    return typeof network === "boolean" ? [] : network;
  };

  /** Call it only before the first command, which could put a link in the file's place. */
  readonly #writeHomeFile: WriteHomeFile = (name, text) => {
    const file = path.join(this.options.scratch.home, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
    return path.join(this.backend.paths.home, name);
  };
}
