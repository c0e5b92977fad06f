// A pull request with the run's own changes. It is made in a repository of odd's own, so nothing else of the checkout gets out.

import { findProxy } from "../../net/proxies.js";
import { pickVariables } from "../../util/environment.js";
import { errorMessage } from "../../util/errors.js";
import { unique } from "../../util/json.js";
import type { ActionContext, Git } from "../action.js";
import { type GitHub, locateRepository } from "./client.js";
import { defineAction, findOwnPost, formatBody, formatTitle } from "./posts.js";
import { BODY, describeObject, FLAG, NAMES, TEXT, TITLE } from "./schemas.js";

/** A workflow in a pushed branch would run with the repository's secrets. */
const AUTOMATION = /(^|\/)\.(github|gitea|forgejo)(\/|$)/i;
const SUBMODULE = "160000";
const CERTIFICATES = ["GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR"];

const joinNames = (names: string[]): string => names.map((name) => `${name}\0`).join("");
const nameBranch = ({ agent, runId }: ActionContext): string => `odd/${agent.replace(/[^\p{L}\p{N}_-]+/gu, "-")}/${runId}`;

/** The token is passed in a variable, since other users can read a command line. */
function buildGitEnv({ token, context, place }: GitHub): Record<string, string> {
  const { env } = context.variables;
  const settings = {
    "http.extraHeader": `Authorization: Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`,
    "http.followRedirects": "false",
    "http.proxy": findProxy(new URL(place.remote), env)?.href ?? "",
    // git gives up on a transfer that stands still for a minute.
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
    "maintenance.auto": "false",
    "user.name": "odd",
    "user.email": "odd@users.noreply.invalid",
  };
  const pairs = Object.entries(settings).flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  const count = String(pairs.length / 2);
  return { ...pickVariables(env, CERTIFICATES), ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: count, GIT_TERMINAL_PROMPT: "0" };
}

/** Runs git for the server. An error begins with `failure`. */
type Run = (args: string[], failure?: string, input?: string) => Promise<string>;

/**
 * Applies the diff to the index. A diff holds the bytes of working files, which git may convert for a commit. So this checks the
 * files out, changes them there, and stages them as their attributes say.
 */
async function stageChanges(run: Run, patch: string, misfit: string): Promise<void> {
  const counts = await run(["apply", "--numstat", "-z"], misfit, patch);
  const changed = new Set(Array.from(counts.matchAll(/[\d-]+\t[\d-]+\t([^\0]+)/g), ([, name = ""]) => name));
  const existing = new Set<string>();
  for (const [, mode, name = ""] of (await run(["ls-files", "--stage", "-z"])).matchAll(/(\d+) \w+ \d\t([^\0]+)/g)) {
    const inner = mode === SUBMODULE && [...changed].find((each) => `${each}/`.startsWith(`${name}/`));
    if (inner) throw new Error(`The run has changed ${inner}, which is in the submodule ${name}. Commit that change yourself.`);
    if (changed.has(name)) existing.add(name);
  }
  try {
    await run(["checkout-index", "-z", "--stdin"], misfit, joinNames([...existing]));
    // Without a repository, git converts nothing while it applies the diff, and reads its SHA-1 ids whatever the server has.
    await run(["--git-dir=/dev/null", "apply", "--whitespace=nowarn"], misfit, patch);
    // The existing files go first, to make room for new ones. `--replace` would also remove files that the diff does not name.
    await run(["update-index", "--add", "--remove", "-z", "--stdin"], misfit, joinNames(unique([...existing, ...changed])));
  } catch {
    // A working file may have line ends that a new checkout would not give it.
    await run(["apply", "--cached", "--whitespace=nowarn"], misfit, patch);
  }
}

/** Pushes the changes as one commit on top of the server's `base`, unless an earlier try has done so. */
async function pushChanges(github: GitHub, git: Git, base: string): Promise<void> {
  const { context, place } = github;
  const { remote } = place;
  const env = buildGitEnv(github);
  const run: Run = (args, failure = "git has failed", input) =>
    git(args, { env, signal: context.signal, input }).catch((error: unknown) => {
      const isRefused = /\b40[13]\b|denied|could not read Username/i.test(errorMessage(error));
      const fix = isRefused ? `\nThe token needs the permission \`contents: write\` for ${place.repo}.` : "";
      throw new Error(`${failure}: ${errorMessage(error)}${fix}`);
    });

  const branch = nameBranch(context);
  const ref = `refs/heads/${branch}`;
  const heads = await run(["ls-remote", remote, ref, `refs/heads/${base}`], `Cannot read ${remote}`);
  // The repository is still empty, so it can take the hash function of the server.
  if (/^\w{64}/.test(heads)) await run(["config", "extensions.objectFormat", "sha256"]);
  const isPushed = heads.split(/\s/).includes(ref);
  const fetched = isPushed ? branch : base;
  await run(["fetch", "-q", "--depth=1", "--no-tags", remote, `refs/heads/${fetched}`], `Cannot fetch the branch ${fetched}`);
  const trailer = `Odd-Action: ${context.key}`;
  if (isPushed && (await run(["cat-file", "commit", "FETCH_HEAD"])).endsWith(trailer)) return;
  if (isPushed) throw new Error(`The branch ${branch} exists, and odd overwrites none. Delete it, or start a new run.`);

  await run(["read-tree", "FETCH_HEAD"]);
  const misfit = `The changes do not apply to ${base} on the server. Run the agent on a clean and current checkout of that branch`;
  await stageChanges(run, context.changes ?? "", misfit);
  // Backticks mean nothing in a commit's message, so there a title could still mention a person or close an issue.
  const title = formatTitle(context);
  const subject = /[@#!]\w|GH-\d|:\/\//i.test(title) ? `Apply the changes of ${context.agent}` : title;
  const commit = await run(["commit-tree", "-p", "FETCH_HEAD", "-m", subject, "-m", trailer, await run(["write-tree"])]);
  // With an empty lease, the push succeeds only if the branch does not exist.
  await run(["push", "--quiet", `--force-with-lease=${ref}:`, remote, `${commit}:${ref}`], `Cannot push the branch ${branch}`);
}

export const pullRequest = defineAction({
  description: "Opens a pull request with all the changes that you have made to files. You need not commit or push.",
  options: { base: { ...TEXT, pattern: "^[^\\s:*]+$" }, draft: FLAG, title_prefix: TEXT, labels: NAMES },
  permissions: "the permissions `contents: write` and `pull-requests: write`",
  getParameters: () => describeObject({ title: TITLE, body: BODY }),
  markdown: ["title", "body"],
  async prepare({ collectChanges }) {
    const { patch, files } = await collectChanges();
    if (!patch) return { receipt: { status: "skipped", error: "The run has changed no file." } };
    const refused = files.find((file) => AUTOMATION.test(file));
    if (refused)
      throw new Error(`A pull request may not change ${refused}, since the server would run it. Make that change yourself.`);
    return { changes: patch };
  },
  build(context) {
    const { base, draft = true } = context.options;
    // Gitea knows a draft by its title.
    const title = formatTitle(context, draft && locateRepository(context).isGitea ? "WIP: " : "");
    return { path: "/pulls", body: { title, body: formatBody(context), head: nameBranch(context), base, draft } };
  },
  listNotes: (context) => [
    `odd first pushes the diff to the new branch ${nameBranch(context)}.`,
    !context.options.base && "The base is the repository's default branch.",
  ],
  find(github) {
    const head = `${github.place.repo.split("/")[0]}:${nameBranch(github.context)}`;
    return findOwnPost(github, github.list("/pulls", { state: "all", head }), "proposal");
  },
  async post(github, { path, body }) {
    const open = await findOwnPost(github, github.list("/pulls", { state: "open" }), "action");
    if (open) return { status: "skipped", url: open.html_url, error: "This action's earlier pull request is still open." };
    const base = String(body.base ?? (await github.call<{ default_branch: string }>("GET", "")).default_branch);
    await github.context.withGit((git) => pushChanges(github, git, base));
    return github.write("POST", path, { ...body, base });
  },
});
