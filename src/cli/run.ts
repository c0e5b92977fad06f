import { loadAgent } from "../config/load.js";
import { requireTask, startSession } from "../run/start.js";
import type { Arguments } from "./command-line.js";
import { conduct } from "./conduct.js";
import { here } from "./here.js";
import { messageFrom, readStdin, stdinKind } from "./launch.js";

export function runCommand(args: Arguments): Promise<number> {
  const [file = "", ...words] = args.words;
  return conduct(args, async ({ launch, canChat, signal, host }) => {
    const agent = await loadAgent(file, { ...here(), envFile: launch.envFile });
    const hasTask = words.length > 0 || agent.config.task !== undefined;
    const isChat = !hasTask && canChat;
    const task =
      !hasTask && stdinKind() === "data" ? await readStdin(signal) : await messageFrom(words, args.has("quiet"), signal);
    if (!isChat) requireTask(agent, task, `Give one, as in: odd run ${file} "Say hello."`);
    return { session: await startSession(agent, { ...launch, task }, await host(isChat), signal) };
  });
}
