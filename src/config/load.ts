import path from "node:path";
import type { AgentFile } from "../generated/agent-file.js";
import { quote } from "../util/words.js";
import { type AgentDefinition, isWorkflow, type ModelAgent, SELF } from "./agent-config.js";
import type { PolicyContext } from "./agent-policy.js";
import { checkExpressions } from "./checks/expressions.js";
import { checkDeclaredInputs, checkSubAgentInputs } from "./checks/inputs.js";
import { checkJsonSchemas } from "./checks/json-schema.js";
import { checkModels } from "./checks/models.js";
import { checkPipes } from "./checks/pipes.js";
import { checkRules } from "./checks/rules.js";
import { checkSandbox } from "./checks/sandbox.js";
import { checkServers } from "./checks/servers.js";
import { checkTools } from "./checks/tools.js";
import { InvalidFileError, isError, type Problems } from "./diagnostic.js";
import { checkAgentPath } from "./discover.js";
import { readExtended } from "./extends.js";
import { listScriptNodes } from "./named-scripts.js";
import { checkPromptConditions, readPrompt } from "./prompt.js";
import { type CheckContext, Reader } from "./reader.js";
import { resolveCommonKeys, resolveModelKeys } from "./resolve.js";
import { checkAgainstSchema } from "./schema/conform.js";
import { AGENT_FORMAT } from "./schema/formats.js";
import { readSkills } from "./skills.js";
import { listSubAgentNodes, resolveSteps } from "./steps.js";
import type { Node } from "./yaml/node.js";

/** A run shows the warnings with these codes. The others are about choices that the author made on purpose. */
const WARNS_AT_RUN = /^(skill-|refused-setting|model-alias|foreign-variable|unused-limit)/;

/** `partial` is where the file says that it is partial, if it does. */
type ReadAgent = { agent: AgentDefinition; partial?: Node; lacksBase: boolean };

const WORKFLOW_KEYS = [
  ...["steps", "result", "version", "name", "description", "extends", "partial"],
  ...["inputs", "task", "actions", "sandbox", "permissions", "limits", "checkpoints", "notify"],
];

/** Removes the keys that belong to the other kind of file. They are errors in `file` itself, and a base may have them. */
function removeForeignKeys(file: string, tree: Node, problems: Problems): void {
  const remove = (key: string, message: string, hint: string): void => {
    const node = tree.get(key);
    if (node?.keyPlace.source.file === file) problems.error(node.keyPlace, "misplaced-key", message, hint);
    if (node) tree.remove(new Set([node]));
  };
  if (tree.get("steps")) {
    for (const key of AGENT_FORMAT.shape.keys.filter((each) => !WORKFLOW_KEYS.includes(each)))
      remove(key, `a workflow has no model, so it cannot have "${key}"`, "move it to the file of a step's agent");
  } else if (!tree.get("partial") && !tree.get("extends"))
    remove("result", '"result" is for a workflow', 'add "steps", or describe an agent\'s answer under "output"');
}

/** A server or a key command starts in the folder of the file that names it, which may be a base. */
function findStartFolders(tree: Node): Pick<ModelAgent, "mcpFolders" | "keyCommandFolders"> {
  const findFolder = (owner: Node, ...keys: string[]): string => path.dirname(owner.at(...keys).source.file);
  return {
    mcpFolders: Object.fromEntries(tree.entriesAt("mcp").map(([name, server]) => [name, findFolder(server, "command")])),
    keyCommandFolders: [tree, ...tree.itemsAt("fallback")].map((route) =>
      findFolder(route.get("provider", "api_key_command") ?? tree),
    ),
  };
}

/** Runs the checks that need the resolved agent. Those that import a large library are loaded only for a file that needs them. */
async function checkAgent(context: CheckContext): Promise<void> {
  const { agent, tree, reader, problems } = context;
  if (isWorkflow(agent)) (await import("./checks/workflow/workflow.js")).checkWorkflow({ ...context, agent });
  else if (agent.config.prompt_parts) await checkPromptConditions(context);
  if (tree.get("notify")) (await import("./checks/notify.js")).checkNotify(context);
  if (tree.get("actions") || isWorkflow(agent)) await (await import("./checks/actions.js")).checkActions(context);
  await checkPipes(listScriptNodes(tree), problems);
  for (const check of [checkTools, checkModels, checkServers, checkRules, checkSandbox]) check(context);
  (await reader.where.loadPolicy?.())?.checkFile(agent, problems);
}

/** Reads agents and their sub-agents. A result may be incomplete, and is safe to run only if no error was reported. */
export class AgentReader extends Reader {
  readonly #known = new Map<string, ReadAgent | undefined>();

  async read(file: string, namedAt?: Node, callers: readonly string[] = []): Promise<ReadAgent | undefined> {
    if (!this.#known.get(file)) this.#known.set(file, await this.#read(file, namedAt, callers));
    return this.#known.get(file);
  }

  /** Reads a file that is to be run, and refuses a partial one. */
  async readRunnable(file: string, namedAt?: Node, callers?: readonly string[]): Promise<AgentDefinition | undefined> {
    const { agent, partial, lacksBase } = (await this.read(file, namedAt, callers)) ?? {};
    if (!partial) return lacksBase ? undefined : agent;
    const message = "a partial file is only for `extends`";
    return this.problems.error(namedAt ?? partial, "partial", message, "use a file that extends it");
  }

  async #read(file: string, namedAt: Node | undefined, callers: readonly string[]): Promise<ReadAgent | undefined> {
    const extended = readExtended(file, this, namedAt);
    if (!extended) return undefined;
    const { tree, files } = extended;
    const { problems } = this;
    removeForeignKeys(file, tree, problems);
    const damaged = checkAgainstSchema(tree, AGENT_FORMAT, problems);
    const partial = tree.get("partial")?.value === true ? tree.get("partial") : undefined;
    const lacksBase = tree.get("extends") !== undefined;
    const trusts = (...keys: string[]): boolean => !partial && !lacksBase && !keys.some((key) => damaged.has(key));

    const inputs = trusts("inputs") ? tree.keysAt("inputs") : undefined;
    checkExpressions(tree, inputs, problems);
    checkDeclaredInputs(tree, problems);
    await checkJsonSchemas(tree, problems);
    const prompt = readPrompt(tree, inputs, this);
    const { subAgents, isWhole } = await this.#readSubAgents(tree, [...callers, file]);
    if (!isWhole || damaged.has("steps")) damaged.add("agents");

    const written = tree.toJS() as AgentFile;
    const config = resolveCommonKeys(file, written, tree, this);
    const steps = resolveSteps(tree, (named) => subAgents.findIndex((each) => each.file === this.resolveNodePath(named)));
    const own = steps
      ? { config: Object.assign(config, { steps, result: written.result }) }
      : {
          config: Object.assign(config, resolveModelKeys(written, tree, this), prompt.keys),
          skills: readSkills(tree, this),
          ...findStartFolders(tree),
        };
    const agent: AgentDefinition = {
      file,
      subAgents,
      scriptFolders: listScriptNodes(tree).map(({ place }) => path.dirname(place.source.file)),
      nearerPackages: [...this.nearerPackages],
      sources: [...files, ...prompt.files],
      tree,
      warnings: [],
      ...own,
    };
    await checkAgent({ agent, tree, reader: this, problems, trusts });
    return { agent, partial, lacksBase };
  }

  async #readSubAgents(tree: Node, callers: string[]): Promise<{ subAgents: AgentDefinition[]; isWhole: boolean }> {
    const subAgents: AgentDefinition[] = [];
    const cycleHint = tree.get("steps")
      ? "take out one of these steps; to repeat steps, use `until`"
      : "take one out of `agents`; an agent delegates to itself as `self`";
    let isWhole = true;
    for (const entry of listSubAgentNodes(tree)) {
      const file = this.resolveNodePath(entry);
      const isCycle = this.closesCycle(file, callers, entry, cycleHint);
      const subAgent = isCycle ? undefined : await this.readRunnable(file, entry, callers);
      isWhole &&= subAgent !== undefined;
      if (!subAgent || subAgents.includes(subAgent)) continue;
      const { name } = subAgent.config;
      // A model chooses a sub-agent by its name, and a step by its file.
      const isTaken = tree.get("agents") && (name === SELF || subAgents.some((other) => other.config.name === name));
      const hint = "give this one a `name` of its own";
      if (isTaken) this.problems.error(entry, "name-clash", `another sub-agent is named ${quote(name)} too`, hint);
      subAgents.push(subAgent);
    }
    return { subAgents, isWhole };
  }
}

/** Reads an agent that is to run. Throws an error that carries the diagnostics if it is not valid. */
export async function loadAgent(written: string, where: PolicyContext): Promise<AgentDefinition> {
  const file = path.resolve(where.cwd, written);
  const reader = new AgentReader(where);
  const agent = await reader.readRunnable(file);
  if (agent) checkSubAgentInputs(agent, reader);
  const findings = reader.problems.findings(where.cwd);
  if (agent && !findings.some(isError)) return { ...agent, warnings: findings.filter(({ code }) => WARNS_AT_RUN.test(code)) };
  const invalid = new InvalidFileError(findings);
  const wrongPath = checkAgentPath(written, where);
  throw wrongPath ? Object.assign(wrongPath, { diagnostics: invalid.diagnostics }) : invalid;
}
