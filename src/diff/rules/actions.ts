// Compares what odd posts for an agent: actions and notifications.
import type { ActionConfig, NotifyConfig } from "../../config/agent-config.js";
import { hideEntries } from "../../config/secrets/without-secrets.js";
import { changed, difference, narrows, shown, under, type Verdict, widens } from "../change.js";
import {
  byKey,
  byName,
  type Comparer,
  compareLimit,
  compareSentValues,
  grants,
  isNeutral,
  isWider,
  reworded,
  toggle,
} from "../comparers.js";
import { isSubschema } from "./output.js";

/** An address or a body may hold a secret that is being taken out. */
const compareSent = (before: unknown, after: unknown): Verdict[] =>
  changed("widens", before, after, `was ${shown(hideEntries(before))}, is now ${shown(hideEntries(after))}`);

const compareRequest = byKey<NonNullable<ActionConfig["request"]>>({
  method: isWider,
  url: compareSent,
  headers: (before, after) => compareSentValues(before, after).map((verdict) => ({ ...verdict, effect: "widens" })),
  json: compareSent,
});

const compareAction = byKey<ActionConfig>({
  description: reworded,
  use: isWider,
  with: compareSent,
  parameters: (before, after) => {
    if (!isSubschema(after, before)) return changed("widens", before, after, "may accept other arguments");
    if (!isSubschema(before, after)) return [narrows("accepts fewer arguments")];
    return changed("neutral", before, after, "the schema changed");
  },
  request: (before, after, comparison) =>
    before && after ? compareRequest(before, after, comparison) : compareSent(before?.url, after?.url),
  max: compareLimit,
  rerun: toggle(widens("is sent again after an unknown outcome, without an approval"), narrows("asks before it is sent again")),
  markdown: (before, after) => [
    ...difference(before, after).map((name) => widens(`no longer makes ${name} safe to post`)),
    ...difference(after, before).map((name) => narrows(`makes ${name} safe to post`)),
  ],
  mentions: grants("may mention", "may no longer mention"),
  links: grants("may link to", "may no longer link to"),
});

export const compareActions: Comparer<Record<string, ActionConfig>> = (before, after, comparison) =>
  byName(before, after, {
    added: (name, { use, request }) => widens(`gains the action ${name}: ${use ?? shown(hideEntries(request?.url))}`),
    removed: (name) => narrows(`loses the action ${name}`),
    kept: (from, to) => compareAction(from, to, comparison),
  });

/** A notification carries text from the run to its address. No message shows that address, since it is a secret. */
export function compareNotify(before: NotifyConfig[], after: NotifyConfig[]): Verdict[] {
  const [old = [], now = []] = [before, after].map((list) => list.map(({ when: _when, ...request }) => request));
  const added = difference(now, old).map((each) => String(now.indexOf(each)));
  if (added.length) return added.flatMap((index) => under(index, [widens("posts a new request, or to another address")]));
  if (difference(old, now).length) return [narrows("sends fewer notifications")];
  const [oldStatuses, statuses] = [before, after].map((list) => list.map(({ when }) => when));
  return isNeutral(oldStatuses, statuses);
}
