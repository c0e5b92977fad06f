// What the GitHub actions share: their texts, the marker by which they find their own posts, and their definition.

import type { Receipt } from "../../core/action-state.js";
import { errorMessage, orUndefined } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import type { Action, ActionContext } from "../action.js";
import { GitHub, locateRepository, type Post, REPO_PATTERN, RequestFailed, requireToken, toReceipt } from "./client.js";
import { describeObject, TEXT } from "./schemas.js";

/** GitHub counts 65,536 characters for a body, and 256 for a title. */
const MAX_BODY = 65_536;
const MAX_TITLE = 255;
const CUT_NOTE = "\n\n(The rest was too long to post.)";

const buildMarkerPrefix = ({ agent, name }: ActionContext): string => `<!-- odd:${encodeURIComponent(agent)}:${name}:`;

/** Cuts a text to GitHub's limit. A cut can open a block of code, so what is left is made safe again. */
export function fitText({ makeSafe }: ActionContext, text: string, room = MAX_BODY): string {
  let fitted = text;
  for (let kept = room - CUT_NOTE.length; fitted.length > room; kept = Math.floor((0.95 * kept * room) / fitted.length))
    fitted = makeSafe(text.slice(0, kept).toWellFormed() + CUT_NOTE);
  return fitted;
}

/** The marker is the last line. A model can write one only in code, and so never in that place. */
export function formatBody(context: ActionContext, text = String(context.args.body)): string {
  const marker = `\n\n${buildMarkerPrefix(context)}${context.key} -->`;
  return fitText(context, text, MAX_BODY - marker.length) + marker;
}

/** A title is shown as plain text, in which an entity would stay as it is written. */
export function formatTitle({ args, options, makeSafe }: ActionContext, draftPrefix = ""): string {
  const title = makeSafe(oneLine(String(args.title))).replaceAll("&lt;", "<");
  return shorten(`${draftPrefix}${options.title_prefix ?? ""}${title}`, MAX_TITLE);
}

/** Whose post is wanted: this `proposal`'s, any of this agent's `action`, or only one from an `earlier` message or run. */
type Owner = "proposal" | "action" | "earlier";

/** Finds a post that has the owner's marker, and that the token's account has made. */
export async function findOwnPost(github: GitHub, posts: AsyncIterable<Post>, of: Owner): Promise<Post | undefined> {
  const { key, siblingKeys } = github.context;
  const marker = buildMarkerPrefix(github.context) + (of === "proposal" ? `${key} ` : "");
  for await (const post of posts) {
    const lastLine = post.body?.trimEnd().split("\n").at(-1) ?? "";
    const isMarked = lastLine.startsWith(marker) && !(of === "earlier" && siblingKeys.some((each) => lastLine.includes(each)));
    if (isMarked && post.user && (await github.isOwnAccount(post.user.login))) return post;
  }
  return undefined;
}

/** Gitea takes labels by name only at this address, and drops those that it does not know. */
export async function addLabels(github: GitHub, number: unknown, labels: string[]): Promise<unknown> {
  const added = await github.call<{ name: string }[]>("POST", `/issues/${number}/labels`, { labels });
  const missing = github.place.isGitea ? labels.filter((label) => !added.some(({ name }) => name === label)) : [];
  if (missing.length) throw new Error(`${github.place.repo} has no label ${missing.join(", ")}. Create it there.`);
  return added;
}

/** Adds those of `with.labels` that a post lacks. */
async function complete(github: GitHub, receipt: Receipt): Promise<Receipt> {
  const { labels = [] } = github.context.options as { labels?: string[] };
  if (receipt.status !== "done" || !labels.length) return receipt;
  const post = receipt.output as Post;
  const lacking = labels.filter((label) => !post.labels?.some(({ name }) => name === label));
  try {
    if (lacking.length) await addLabels(github, post.number, lacking);
    return receipt;
  } catch (error) {
    return { status: "failed", url: receipt.url, error: `${receipt.url} exists, but lacks its labels. ${errorMessage(error)}` };
  }
}

interface Definition extends Pick<Action, "description" | "getParameters" | "markdown" | "prepare"> {
  options: JsonObject;
  required?: string[];
  permissions: string;
  /** Returns the request that makes the post. Its path starts below the repository. */
  build(context: ActionContext): { path: string; body: JsonObject };
  /** Only the server knows some of what decides the request, and an approval has no token. These sentences say how it may differ. */
  listNotes?(context: ActionContext, base: string): (string | false)[];
  /** Looks for what an earlier try of this proposal has posted. */
  find?(github: GitHub): Promise<Post | undefined>;
  post(github: GitHub, request: { path: string; body: JsonObject }): Promise<Receipt>;
}

export function defineAction({ options, required = [], permissions, build, listNotes, find, post, ...rest }: Definition): Action {
  const common = { repo: { ...TEXT, pattern: REPO_PATTERN }, token_env: { ...TEXT, pattern: "^[A-Za-z_]\\w*$" } };
  return {
    ...rest,
    optionsSchema: describeObject({ ...options, ...common }, required),
    listLinks: (setup) => orUndefined(() => [new URL(locateRepository(setup).server).host]) ?? [],
    listEndpoints(setup) {
      const { base, remote } = locateRepository(setup);
      return rest.prepare ? [base, remote] : [base];
    },
    requireVariables: (setup) => void requireToken(setup),
    show(context) {
      const { path, body } = build(context);
      const { base } = locateRepository(context);
      const labels = [context.options.labels ?? []].flat().join(", ");
      const note = [...(listNotes?.(context, base) ?? []), labels && `It also gets the labels ${labels}.`].filter(Boolean);
      return { method: "POST", url: base + path, body, note: note.join("\n") || undefined };
    },
    async find(context) {
      const github = new GitHub(context, permissions);
      const earlier = await find?.(github);
      return earlier && complete(github, toReceipt(earlier));
    },
    async send(context) {
      const github = new GitHub(context, permissions);
      try {
        return await complete(github, await post(github, build(context)));
      } catch (error) {
        if (error instanceof RequestFailed) return { status: error.outcome, error: error.message };
        throw error;
      }
    },
  };
}
