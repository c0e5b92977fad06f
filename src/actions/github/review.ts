// A review of a pull request, which only ever comments.
import type { ActionContext } from "../action.js";
import { type GitHub, RequestFailed } from "./client.js";
import { defineAction, findOwnPost, fitText, formatBody } from "./posts.js";
import { BODY, describeObject, NUMBER } from "./schemas.js";

interface LineComment {
  path: string;
  line: number;
  body: string;
}

const LINE_COMMENT = describeObject({
  path: { type: "string", pattern: "^[^\\n\\r]+$", description: "From the top of the repository." },
  line: { ...NUMBER, description: "In the new version of the file." },
  body: BODY,
});

const locateReviews = ({ options }: ActionContext): string => `/pulls/${options.number}/reviews`;
const listComments = ({ args }: ActionContext): LineComment[] =>
  ((args.comments ?? []) as LineComment[]).map((comment) => ({ ...comment, path: comment.path.replace(/^\.\//, "") }));

/** The comments that are not `inline` go into the body. Texts that are safe alone may not be so together. */
function buildReview(context: ActionContext, inline: LineComment[], others: LineComment[] = []) {
  const moved = others.map(({ path, line, body }) => `\`${path}:${line}\`\n\n${body}`);
  return {
    event: "COMMENT",
    body: formatBody(context, context.makeSafe([context.args.body, ...moved].join("\n\n---\n\n"))),
    comments: inline.map((each) => ({ ...each, side: "RIGHT", body: fitText(context, each.body) })),
  };
}

/** Returns the comments whose lines lie in a hunk of the pull request's diff. */
async function filterInDiff(github: GitHub, comments: LineComment[]): Promise<LineComment[]> {
  const inDiff = new Set<LineComment>();
  const files = github.list<{ filename: string; patch?: string }>(`/pulls/${github.context.options.number}/files`);
  for await (const { filename, patch = "" } of files) {
    for (const [, first, count = 1] of patch.matchAll(/^@@ -\S+ \+(\d+)(?:,(\d+))? @@/gm))
      for (const each of comments)
        if (each.path === filename && each.line >= Number(first) && each.line < Number(first) + Number(count)) inDiff.add(each);
  }
  return comments.filter((each) => inDiff.has(each));
}

export const review = defineAction({
  description: "Posts a review of the pull request: a summary, and comments on lines of its diff.",
  options: { number: NUMBER },
  required: ["number"],
  permissions: "the permission `pull-requests: write`",
  getParameters: () => describeObject({ body: BODY, comments: { type: "array", maxItems: 100, items: LINE_COMMENT } }, ["body"]),
  markdown: ["body", "comments.body"],
  build: (context) => ({ path: locateReviews(context), body: buildReview(context, listComments(context)) }),
  listNotes: (context) => [listComments(context).length > 0 && "A comment on a line outside the diff goes into the body."],
  find: (github) => findOwnPost(github, github.list(locateReviews(github.context)), "proposal"),
  async post(github, { path }) {
    const { context } = github;
    if (github.place.isGitea) throw new Error("github/review does not work with Gitea. Use github/comment there.");
    const comments = listComments(context);
    const inline = comments.length ? await filterInDiff(github, comments) : [];
    const others = comments.filter((each) => !inline.includes(each));
    return github.write("POST", path, buildReview(context, inline, others)).catch((error: unknown) => {
      if (!(error instanceof RequestFailed && error.status === 422 && inline.length)) throw error;
      // A push may have changed the diff meanwhile, and GitHub refuses the whole review for one line.
      return github.write("POST", path, buildReview(context, [], comments));
    });
  },
});
