// Talks to GitHub's REST API, or to Gitea's, for one repository.
import type { Receipt } from "../../core/action-state.js";
import { checkAddress, type JsonResponse, sendJson } from "../../net/send-json.js";
import { UserError } from "../../util/errors.js";
import type { ActionContext, ActionSetup } from "../action.js";

const ADDRESSES = ["GITHUB_API_URL", "GITHUB_SERVER_URL"];
export const REPO_PATTERN = String.raw`^\w[\w.-]*/(?!\.\.?$)[\w.-]+$`;

/** A comment, an issue, a review or a pull request. */
export interface Post {
  id: number;
  number: number;
  html_url: string;
  body?: string | null;
  user?: { login: string } | null;
  labels?: { name: string }[] | null;
  pull_request?: unknown;
}

export const toReceipt = (post: Post | undefined): Receipt => ({ status: "done", url: post?.html_url, output: post });

/** Says where an action writes. This needs no token, and a repository that is not known is shown by its variable's name. */
export function locateRepository({ options, variables }: ActionSetup) {
  const [givenApi, givenServer] = ADDRESSES.map((name) => variables.get(name)?.replace(/\/+$/, ""));
  // One address implies the other, so that the token of a private server never goes to github.com.
  const server = givenServer ?? givenApi?.replace(/\/api\/v\d$/, "").replace("//api.", "//") ?? "https://github.com";
  const api = givenApi ?? (/\/\/(github|[\w-]+\.ghe)\.com$/.test(server) ? server.replace("//", "//api.") : `${server}/api/v3`);
  const repo = String(options.repo ?? variables.get("GITHUB_REPOSITORY") ?? "$GITHUB_REPOSITORY");
  return { api, server, repo, base: `${api}/repos/${repo}`, remote: `${server}/${repo}.git`, isGitea: api.endsWith("/api/v1") };
}

/** Returns the token. Throws a `UserError` if it or the repository is missing, or if the token could go astray. */
export function requireToken(setup: ActionSetup): string {
  const { name, options, variables } = setup;
  const names = options.token_env ? [String(options.token_env)] : ["GH_TOKEN", "GITHUB_TOKEN"];
  const variable = names.find((each) => variables.get(each));
  const fix = `Set ${names.join(" or ")}, or add --no-send to see what it would send.`;
  if (!variable) throw new UserError(`The action ${name} needs a token.`, fix);
  variables.refuseRedirect(ADDRESSES, [variable]);
  const { api, server, repo } = locateRepository(setup);
  if (!new RegExp(REPO_PATTERN).test(repo))
    throw new UserError(`The action ${name} needs a repository.`, "Set GITHUB_REPOSITORY, or `with.repo`, to OWNER/NAME.");
  for (const [index, address] of [api, server].entries()) {
    const problem = checkAddress(address);
    if (problem) throw new UserError(`${ADDRESSES[index]} ${problem}.`, "Set it to the address of your server.");
  }
  return variables.get(variable) as string;
}

/** A request has failed. Its outcome is `unknown` only if it was a write that may have arrived. */
export class RequestFailed extends Error {
  constructor(
    message: string,
    readonly outcome: "failed" | "unknown",
    readonly status?: number,
  ) {
    super(message);
  }
}

const isRateLimit = ({ status, headers, text }: JsonResponse): boolean =>
  status === 429 ||
  (status === 403 && (headers["x-ratelimit-remaining"] === "0" || "retry-after" in headers || /rate limit/i.test(text)));

export class GitHub {
  readonly place: ReturnType<typeof locateRepository>;
  readonly token: string;

  /** `permissions` names what the action needs, in the words of a workflow file. */
  constructor(
    readonly context: ActionContext,
    private readonly permissions: string,
  ) {
    this.place = locateRepository(context);
    this.token = requireToken(context);
  }

  /** Sends a request to a path below the repository. */
  async call<T>(method: "GET" | "POST" | "PATCH", path: string, json?: unknown): Promise<T> {
    return this.#check(await this.#send(method, this.place.base + path, json), method).json as T;
  }

  /** Makes or edits a post. */
  async write(method: "POST" | "PATCH", path: string, json: unknown): Promise<Receipt> {
    return toReceipt(await this.call(method, path, json));
  }

  /** Yields the items of every page. Only the query of the next page is taken from the server, so the token stays with it. */
  async *list<T = Post>(path: string, query: Record<string, string> = {}): AsyncGenerator<T> {
    const first = new URLSearchParams({ ...query, [this.place.isGitea ? "limit" : "per_page"]: "100" });
    for (let search: string | undefined = String(first); search; ) {
      const { json, headers }: JsonResponse = this.#check(await this.#send("GET", `${this.place.base}${path}?${search}`), "GET");
      if (!Array.isArray(json)) throw new RequestFailed(`${this.place.base}${path} did not answer with a list.`, "failed");
      yield* json;
      search = json.length ? /<[^>?]*\?([^>]*)>;\s*rel="next"/.exec(String(headers.link))?.[1] : undefined;
    }
  }

  /** Whether the token belongs to this account. */
  async isOwnAccount(login: string): Promise<boolean> {
    const { api } = this.place;
    const user = await this.#send("GET", `${api}/user`);
    if (user.status !== 403 || isRateLimit(user)) return (this.#check(user, "GET").json as { login?: string }).login === login;
    // The token of a job or of an app cannot read /user, and only GraphQL tells the two apart.
    if (!login.endsWith("[bot]")) return false;
    const { json } = await this.#send("POST", `${api.replace(/\/v3$/, "")}/graphql`, { query: "{ viewer { login } }" });
    const viewer = Object(json).data?.viewer?.login ?? "github-actions";
    return `${String(viewer).replace("[bot]", "")}[bot]` === login;
  }

  #send(method: string, url: string, json?: unknown): Promise<JsonResponse> {
    const { variables, signal } = this.context;
    const headers = { authorization: `Bearer ${this.token}`, accept: "application/vnd.github+json" };
    const redact = (text: string): string => text.replaceAll(this.token, "***");
    // Only a POST makes something new, and a label that is added twice is there once.
    const isRepeatable = method !== "POST" || url.endsWith("/labels");
    return sendJson({ method, url, headers, json, env: variables.env, signal, isRepeatable, isRateLimit, redact });
  }

  #check(response: JsonResponse, method: string): JsonResponse {
    if (response.outcome === "done") return response;
    const message = [response.problem, this.#suggestFix(response)].filter(Boolean).join("\n");
    throw new RequestFailed(message, method === "GET" ? "failed" : response.outcome, response.status);
  }

  #suggestFix(response: JsonResponse): string | undefined {
    const { status, headers, text } = response;
    if (isRateLimit(response)) {
      const reset = new Date(Number(headers["x-ratelimit-reset"]) * 1000);
      const isKnown = headers["x-ratelimit-remaining"] === "0" && reset.getTime();
      return `The token has reached a rate limit. Try again ${isKnown ? `after ${reset.toISOString()}` : "in a few minutes"}.`;
    }
    if (text.includes("Actions is not permitted to create"))
      return 'In the repository\'s settings for Actions, turn on "Allow GitHub Actions to create and approve pull requests".';
    if (status === 401) return "The token is wrong or has expired.";
    if (status === 403) return `The token needs ${this.permissions} for ${this.place.repo}.`;
    // GitHub hides a private repository from a token that may not read it.
    if (status === 404) return `Check that this exists in ${this.place.repo}, and that the token has ${this.permissions} there.`;
    return undefined;
  }
}
