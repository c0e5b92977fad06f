import type { Objection } from "../core/events.js";
import type { Thread } from "../core/thread.js";
import type { Agent } from "./agent.js";

const CONTINUE = {
  cut:
    "Your reply was cut off before its end. If it was text, go on exactly where it stopped. " +
    "Any tool calls in it were not run: make them again, in smaller pieces.",
  empty: "Your reply was empty. Go on with the task, or give your answer.",
};

/** Judges a reply without calls: the work is done, or the model is told why it is not. */
export async function checkAnswer(agent: Agent, thread: Thread, signal: AbortSignal): Promise<void> {
  const { unreviewed, todo, objections, text } = thread.state;
  const object = (objection: Objection, feedback: string): Promise<void> =>
    thread.record({ type: "review.failed", objection, feedback });

  if (unreviewed === "cut" || unreviewed === "empty") return object("reply", CONTINUE[unreviewed]);

  const open = todo.filter((item) => item.status !== "done").map((item) => `- ${item.text}`);
  if (open.length && !objections.todo) {
    return object(
      "todo",
      `These items of your plan are still open:\n${open.join("\n")}\nFinish them, or say why not, and answer again.`,
    );
  }

  let { output } = thread.state;
  if (agent.readOutput && output === undefined) {
    const read = await agent.readOutput(text);
    if ("problem" in read) return object("output", `${read.problem} Give your answer by calling the submit tool.`);
    output = read.output;
  }

  const failure = await agent.runChecks(thread, signal);
  if (signal.aborted) return;
  return failure === undefined ? thread.record({ type: "review.passed", output }) : object("check", failure);
}
