import { isWorkflow } from "../../config/agent-config.js";
import { loadAgent } from "../../config/load.js";
import { mayReadTask } from "../../config/steps.js";
import { requireAttachable, requireTask, startSession } from "../../runtime/start.js";
import type { Arguments } from "../command-line.js";
import { createLoadContext } from "../context.js";
import { readMessage } from "../message.js";
import { stdinKind } from "../run-flags.js";
import { runSessionCommand } from "../session-command.js";

export function runCommand(args: Arguments): Promise<number> {
  const [file = "", ...words] = args.words;
  return runSessionCommand(args, async ({ settings, canChat, signal, noteAgent, connect }) => {
    const agent = await loadAgent(file, { ...createLoadContext(args), envFile: settings.envFile });
    noteAgent(agent);
    const hasTask = words.length > 0 || agent.config.task !== undefined;
    const isChat = !hasTask && canChat && !isWorkflow(agent);
    const wantsTask = !hasTask && (!isWorkflow(agent) || mayReadTask(agent.config.steps, agent.config.result));
    const taskWords = wantsTask && stdinKind() === "data" ? ["-"] : words;
    const { text: task, ...message } = await readMessage(taskWords, args, signal, agent.config.sandbox);
    requireAttachable(agent, message.attachments);
    if (!isChat) requireTask(agent, task, `Give one, as in: odd run ${file} "Say hello."`);
    const session = await startSession(agent, { ...settings, task }, await connect(isChat), signal);
    return { run: session, ...message };
  });
}
