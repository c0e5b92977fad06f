// An input is part of the prompt, unless it reaches a command: then another default or choice is another command.
import { isDeepStrictEqual } from "node:util";
import { type AgentConfig, listAgentTree, listAllSteps, listScripts, listServers } from "../../config/agent-config.js";
import { toVariableName } from "../../util/environment.js";
import { changed, type Effect, type Verdict, widens } from "../change.js";
import { byName, reworded } from "../comparers.js";
import { listCommands, listPaths, readScript } from "../programs.js";
import type { Comparison, Version } from "../version.js";

/** Joins all the text that could hand an input to a command. Sub-agents take their caller's inputs, and so count. */
function joinCommands({ agent: top, files }: Version): string {
  const parts = listAgentTree(top).map((agent) => [
    listScripts(agent.config),
    listServers(agent.config),
    listAllSteps(agent.config).map((step) => ({ ...step, steps: undefined, task: undefined, approve: undefined })),
    Object.values(agent.config.actions).map((action) => [action.request, action.with]),
    listPaths(listCommands({ agent, files }), { agent, files }).map((file) => readScript(file, files)),
  ]);
  return JSON.stringify(parts);
}

export function compareInputs(before: AgentConfig["inputs"], after: AgentConfig["inputs"], comparison: Comparison): Verdict[] {
  if (isDeepStrictEqual(before, after)) return [];
  const [oldCommands, commands] = [joinCommands(comparison.before), joinCommands(comparison.after)];
  const getEffect = (name: string, ...texts: string[]): Effect => {
    // An expression may spell a name in any case. With brackets, a star or a function, it may read any input.
    const mention = new RegExp(`(inputs\\.${name}|${toVariableName("INPUT", name)})\\b|\\binputs *([[)]|\\.\\*)`, "i");
    return texts.every((text) => mention.test(text)) ? "widens" : "neutral";
  };
  // A command that comes or goes with its input is judged as a command.
  return byName(before, after, {
    added: (name, { type }) =>
      type === "file"
        ? widens(`takes the input ${name}, a file that may be outside the sandbox`)
        : { effect: getEffect(name, oldCommands, commands), message: `takes the input ${name}` },
    removed: (name) => ({ effect: getEffect(name, oldCommands, commands), message: `no longer takes the input ${name}` }),
    kept: ({ description: oldWords, ...from }, { description: newWords, ...to }, name) => [
      ...changed(to.type === "file" ? "widens" : getEffect(name, commands), from, to),
      ...reworded(oldWords, newWords),
    ],
  });
}
