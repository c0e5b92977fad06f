import type { AgentContext, PermissionOption, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Answer, AskContext } from "../../runtime/context.js";
import { visibleText } from "../../util/plain-text.js";
import { joinWords } from "../../util/words.js";

/** The editor at the other end. */
export interface Editor {
  client: AgentContext;
  /** The name that the journal records for a decision. */
  user: string;
  showsNotices: boolean;
  log(warning: string): void;
}

/** A question has an option for each choice. A step has no rule, and so no "always". */
function listOptions({ rules, prefixes = [] }: AskContext, choices: string[] | undefined): PermissionOption[] {
  const offer = (optionId: string, kind: PermissionOption["kind"], name: string) => ({ optionId, kind, name: visibleText(name) });
  const always = (optionId: string, names: string[]) =>
    names.length ? [offer(optionId, "allow_always", `Always allow ${joinWords(names, "and")} in this session`)] : [];
  const reject = offer("reject_once", "reject_once", "Reject");
  if (choices) return [...choices.map((name, index) => offer(`choice_${index}`, "allow_once", name)), reject];
  return [
    offer("allow_once", "allow_once", "Allow"),
    ...always("allow_always", rules),
    ...always("allow_prefix", prefixes),
    reject,
  ];
}

/** Gives `waiting` if the request is cancelled. An error, or an option that was not offered, is a refusal. */
export async function requestPermission(
  { client, user: by }: Editor,
  sessionId: string,
  toolCall: ToolCallUpdate,
  context: AskContext,
  choices?: string[],
): Promise<Answer> {
  const { signal } = context;
  const options = listOptions(context, choices);
  const response = await client
    .request("session/request_permission", { sessionId, toolCall, options }, { cancellationSignal: signal })
    .catch(() => undefined);
  const outcome = response?.outcome;
  if (signal.aborted || outcome?.outcome === "cancelled") return "waiting";
  const index = options.findIndex(({ optionId }) => optionId === outcome?.optionId);
  const kind = options[index]?.kind;
  if (!kind) return { approved: false, by: "odd", reason: "the editor gave no valid answer." };
  const always = outcome?.optionId === "allow_prefix" ? "prefix" : kind === "allow_always";
  return { approved: kind !== "reject_once", answer: choices?.[index], by, always };
}
