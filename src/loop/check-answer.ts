import type { RejectionReason } from "../core/events.js";
import type { Thread } from "../core/thread.js";
import type { Agent } from "./agent.js";
import { findWrittenCall } from "./written-call.js";

const CONTINUE = {
  cut:
    "Your reply was cut off before its end. If it was text, continue exactly where it stopped. " +
    "Any tool calls in it were not run: make them again, in smaller pieces.",
  empty: "Your reply was empty. Continue the task, or give your answer.",
};

const ANSWER_AGAIN = "Only your next answer is shown to the user, so give it in full.";

const askForCall = (tool: string): string =>
  `Your reply has a call to ${tool} written as text, which was not run. ` +
  "Make it as a real tool call. If it was only an example, answer again with it in inline code, or in a code block that words follow.";

/** Accepts a reply without tool calls as the final answer, or tells the model why it is rejected. */
export async function checkAnswer(agent: Agent, thread: Thread, signal: AbortSignal): Promise<void> {
  const { unreviewed, todo, rejections, text } = thread.state;
  const reject = (objection: RejectionReason, feedback: string): Promise<void> =>
    thread.record({ type: "review.failed", objection, feedback: `${feedback}\n${ANSWER_AGAIN}` });

  if (unreviewed === "cut" || unreviewed === "empty")
    return thread.record({ type: "review.failed", objection: "reply", feedback: CONTINUE[unreviewed] });

  const toolNames = agent.tools.map(({ name }) => name);
  const submitted = thread.state.output;
  const read = submitted === undefined ? await agent.readOutput?.(text) : { output: submitted };
  const writtenCall = read && "output" in read ? undefined : findWrittenCall(text, toolNames);
  // If the model was already corrected and still mentions a call inside a sentence, the call is only an example.
  if (writtenCall && !(rejections.call && writtenCall.isInSentence)) return reject("call", askForCall(writtenCall.tool));

  const open = todo.filter((item) => item.status !== "done").map((item) => `- ${item.text}`);
  if (open.length && !rejections.todo && !agent.settings.isConversation) {
    const advice = "Finish them, or say why not, and answer again.";
    return reject("todo", `These items of your plan are still open:\n${open.join("\n")}\n${advice}`);
  }
  if (read && "problem" in read) return reject("output", `${read.problem} Give your answer by calling the submit tool.`);

  const failure = await agent.runChecks(thread, signal);
  if (signal.aborted) return;
  if (failure !== undefined) return reject("check", failure);
  return thread.record({ type: "review.passed", output: read?.output });
}
