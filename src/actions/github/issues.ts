// The actions on issues: a comment, labels, and a new issue.
import type { GitHub, Post } from "./client.js";
import { addLabels, defineAction, findOwnPost, formatBody, formatTitle } from "./posts.js";
import { BODY, describeObject, FLAG, NAMES, NUMBER, TEXT, TITLE } from "./schemas.js";

const ISSUE_OR_PULL_REQUEST = "the permission `issues: write` (on a pull request, `pull-requests: write`)";
/** The clocks of this machine and of the server may differ. */
const CLOCK_MARGIN_MS = 24 * 60 * 60 * 1000;

const listComments = (github: GitHub): AsyncIterable<Post> => github.list(`/issues/${github.context.options.number}/comments`);

export const comment = defineAction({
  description: "Posts a comment on the issue or pull request.",
  options: { number: NUMBER, update: FLAG },
  required: ["number"],
  permissions: ISSUE_OR_PULL_REQUEST,
  getParameters: () => describeObject({ body: BODY }),
  markdown: ["body"],
  build: (context) => ({ path: `/issues/${context.options.number}/comments`, body: { body: formatBody(context) } }),
  listNotes: ({ options }, base) => [
    options.update === true &&
      `If this action has commented there before, this replaces that text: PATCH ${base}/issues/comments/ID`,
  ],
  find: (github) => findOwnPost(github, listComments(github), "proposal"),
  async post(github, { path, body }) {
    const earlier = github.context.options.update ? await findOwnPost(github, listComments(github), "earlier") : undefined;
    return earlier ? github.write("PATCH", `/issues/comments/${earlier.id}`, body) : github.write("POST", path, body);
  },
});

export const labels = defineAction({
  description: "Adds labels to the issue or pull request.",
  options: { number: NUMBER, allowed: { ...NAMES, minItems: 1 } },
  required: ["number", "allowed"],
  permissions: ISSUE_OR_PULL_REQUEST,
  getParameters: ({ allowed }) => describeObject({ labels: { type: "array", minItems: 1, items: { enum: [allowed].flat() } } }),
  markdown: [],
  build: ({ options, args }) => ({ path: `/issues/${options.number}/labels`, body: { labels: args.labels } }),
  async post(github, { body }) {
    const { number } = github.context.options;
    const output = await addLabels(github, number, body.labels as string[]);
    return { status: "done", url: `${github.place.server}/${github.place.repo}/issues/${number}`, output };
  },
});

/** The server lists pull requests among the issues. */
async function* listIssues(github: GitHub, query: Record<string, string>): AsyncIterable<Post> {
  for await (const post of github.list<Post>("/issues", query)) if (!post.pull_request) yield post;
}

export const issue = defineAction({
  description: "Opens an issue.",
  options: { labels: NAMES, title_prefix: TEXT, update: FLAG },
  permissions: "the permission `issues: write`",
  getParameters: () => describeObject({ title: TITLE, body: BODY }),
  markdown: ["title", "body"],
  build(context) {
    return { path: "/issues", body: { title: formatTitle(context), body: formatBody(context), labels: context.options.labels } };
  },
  listNotes: ({ options }, base) => [
    options.update === true && `If this action's earlier issue is open, this replaces its texts: PATCH ${base}/issues/NUMBER`,
  ],
  find(github) {
    const since = new Date(github.context.startedAt - CLOCK_MARGIN_MS).toISOString().replace(/\.\d+/, "");
    return findOwnPost(github, listIssues(github, { state: "all", since }), "proposal");
  },
  async post(github, { path, body }) {
    const { labels: _, ...texts } = body;
    const open = listIssues(github, { state: "open" });
    const earlier = github.context.options.update ? await findOwnPost(github, open, "earlier") : undefined;
    if (earlier) return github.write("PATCH", `/issues/${earlier.number}`, texts);
    // Gitea refuses the names of labels in a new issue.
    return github.write("POST", path, github.place.isGitea ? texts : body);
  },
});
