import fs from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { BUILTIN_TOOLS, getAccess } from "../catalog/tools.js";
import {
  type AgentDefinition,
  listAgentTree,
  listModelAgents,
  listSkills,
  listToolNames,
  type ModelAgent,
  SELF,
} from "../config/agent-config.js";
import { slugify } from "../config/suites/test-file.js";
import type { Attachment } from "../core/attachments.js";
import { type EventOf, MAIN, type RunEvent } from "../core/events.js";
import { getText, getToolCalls } from "../core/messages.js";
import { hasFailed, type ToolSpec } from "../core/tool.js";
import { decodeText } from "../util/decode.js";
import { errorMessage, errorReason, UserError } from "../util/errors.js";
import { isInside, realPath, relativePath, writeAtomically } from "../util/files.js";
import { sha256 } from "../util/hash.js";
import { isObject, type JsonObject, mapStrings, mapValues } from "../util/json.js";
import { firstLine } from "../util/plain-text.js";
import { migrateReplies } from "./migrate-recording.js";
import type { ScriptedCall, ScriptedReply } from "./script.js";
import { getStepKey, type RecordedStep, StepTracker } from "./step-recording.js";

const RECORDING_VERSION = 2;
const HEADER = "# Written by `odd test --record`. Record it again rather than edit it.\n";

/** What an agent's model was told. When any of it changes, the replies no longer say what that model would do. */
export interface AgentSetup {
  model: JsonObject;
  prompt: string;
  /** odd's own tools are stored by name only, so that an upgrade which rewords one does not make every recording stale. */
  tools: (string | JsonObject)[];
  /** The servers as the file has them, and the tools that they gave. */
  mcp?: JsonObject;
  mcp_tools?: ToolSpec[];
}

export interface Recording {
  version: number;
  task: string;
  /** The name and hash of each file that went with the task. */
  attachments?: string[];
  agents: Record<string, AgentSetup>;
  replies: ScriptedReply[];
  /** For a workflow: the test's inputs, and each run of an agent step by its step, round and item. */
  inputs?: Record<string, string>;
  steps?: Record<string, RecordedStep>;
}

/** Swaps the folders that differ from run to run, and from checkout to checkout, for marks that a recording can hold. */
export class Placeholders {
  readonly #marks: [mark: string, folder: string][];

  constructor(agent: AgentDefinition, testFile: string, root: string) {
    const folder = path.dirname(testFile);
    const real = (file: string): string => realPath(file) ?? file;
    // The `skill` tool tells the model a skill's folder, and its later calls name that.
    const skills = listAgentTree(agent).flatMap((each) => listSkills(each).map((skill) => skill.folder));
    const elsewhere = skills.filter((skill) => !isInside(real(skill), real(folder)));
    const ofSkills = elsewhere.map((skill): [string, string] => [`<test folder>/${relativePath(folder, skill)}`, real(skill)]);
    this.#marks = [["<scratch root>", root], ...ofSkills, ["<test folder>", real(folder)]];
  }

  insert<T>(value: T): T {
    return mapStrings(value, (text) => this.#marks.reduce((marked, [mark, folder]) => marked.replaceAll(folder, mark), text));
  }

  fill<T>(value: T): T {
    return mapStrings(value, (text) => this.#marks.reduce((real, [mark, folder]) => real.replaceAll(mark, () => folder), text));
  }
}

export function recordingFile(testFile: string, testName: string): string {
  const suite = path.basename(testFile).replace(/(\.test)?\.ya?ml$/i, "");
  return path.join(path.dirname(testFile), "__recordings__", suite, `${slugify(testName)}.yaml`);
}

/** The endpoint, the price and the like are left out: they do not change what the model answers. */
export function describeSetup(top: AgentDefinition, { agent, systemPrompt, tools }: EventOf<"agent.started">): AgentSetup {
  const { config, subAgents } = listModelAgents(top).find((each) => each.config.name === agent) as ModelAgent;
  const { price: _price, context_window: _window, ...model } = config.model;
  const own = listToolNames(config);
  const mcp = mapValues(config.mcp, ({ command, args, url, tools: filter }) => ({ command, args, url, tools: filter }));
  const setup: AgentSetup = {
    model: { provider: config.provider.name, ...model },
    prompt: systemPrompt,
    tools: [
      ...config.tools.map((tool) => (typeof tool === "string" ? tool : { ...tool, run: undefined, timeout: undefined })),
      ...subAgents.map(({ config: { name, description } }) => ({ agent: name, description })),
      ...(config.agents.includes(SELF) ? [{ agent: SELF }] : []),
      ...(config.output ? [{ output: config.output }] : []),
    ],
    ...(Object.keys(mcp).length > 0 && { mcp, mcp_tools: tools.filter(({ name }) => !own.includes(name)) }),
  };
  return JSON.parse(JSON.stringify(setup));
}

export function identifyAttachment(attachment: Attachment): string {
  const hash = sha256(attachment.type === "text" ? attachment.text : attachment.data);
  return `${attachment.name} sha256:${hash.slice(0, 20)}`;
}

/** Makes a recording of a run's events. It has no ids, times, token counts or reasoning, so it changes only with the replies. */
export function buildRecording(top: AgentDefinition, events: RunEvent[]): Recording {
  const recording: Recording = { version: RECORDING_VERSION, task: "", attachments: undefined, agents: {}, replies: [] };
  const threads = new Map([[MAIN, recording.replies]]);
  const byPosition = new Map<string, ScriptedCall>();
  const byId = new Map<string, ScriptedCall>();
  const remote = new Set<string>(BUILTIN_TOOLS.filter((tool) => getAccess(tool) === "network"));
  const tracker = new StepTracker(top);
  const prompts = new Map<string, string>();
  const steps: [string, RecordedStep][] = [];

  for (const event of events) {
    const { thread } = event;
    tracker.add(event);
    const setup = event.type === "user.message" && tracker.describe(event);
    if (setup) {
      const prompt = prompts.get(thread);
      const step = { ...setup, prompt: prompt === recording.agents[setup.agent]?.prompt ? undefined : prompt, replies: [] };
      steps.push([getStepKey(thread), step]);
      threads.set(thread, step.replies);
    }
    if (event.type === "user.message" && thread === MAIN)
      Object.assign(recording, { task: event.text, attachments: event.attachments?.map(identifyAttachment) });
    if (event.type === "agent.started") {
      prompts.set(thread, event.systemPrompt);
      recording.agents[event.agent] ??= describeSetup(top, event);
      for (const { name } of recording.agents[event.agent]?.mcp_tools ?? []) remote.add(name);
      const caller = byPosition.get(thread);
      if (caller) threads.set(thread, Object.assign(caller, { replies: [] }).replies);
    }
    if (event.type === "model.replied") {
      const replies = threads.get(thread) ?? [];
      const { stopReason } = event.message;
      const calls = getToolCalls(event.message).map(({ id, name, arguments: args, malformed }, index) => {
        const call: ScriptedCall = { tool: name, args, malformed };
        byPosition.set(`${thread}/${replies.length + 1}.${index + 1}`, call);
        byId.set(`${thread} ${id}`, call);
        return call;
      });
      const stop = stopReason === "length" || stopReason === "refusal" ? stopReason : undefined;
      replies.push({ text: getText(event.message) || undefined, calls: calls.length ? calls : undefined, stop });
    }
    if (event.type === "tool.ended") {
      const ending = { failed: hasFailed(event.result) || undefined, result: remote.has(event.name) ? event.result : undefined };
      Object.assign(byId.get(`${thread} ${event.callId}`) ?? {}, ending);
    }
  }
  // Sub-agents that run in parallel start in any order.
  recording.agents = Object.fromEntries(Object.entries(recording.agents).sort(([a], [b]) => (a < b ? -1 : 1)));
  if (steps.length) recording.steps = Object.fromEntries(steps.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })));
  return recording;
}

export const toYaml = (value: unknown): string => stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });

export function writeRecording(file: string, { agents, ...rest }: Recording): void {
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    // The replies come first, since they are what a reviewer reads.
    writeAtomically(file, HEADER + toYaml({ ...rest, agents }));
  } catch (error) {
    throw new UserError(`Cannot write the recording ${file}: ${errorReason(error)}.`);
  }
}

const isListOf = (value: unknown, test: (item: JsonObject) => boolean): boolean =>
  Array.isArray(value) && value.every((item) => isObject(item) && test(item));
const isCall = ({ tool, args, result, replies }: JsonObject): boolean =>
  typeof tool === "string" && isObject(args ?? {}) && isObject(result ?? {}) && isListOf(replies ?? [], isReply);
const isReply = ({ text, calls }: JsonObject): boolean => typeof (text ?? "") === "string" && isListOf(calls ?? [], isCall);
const isSpec = ({ name, parameters }: JsonObject): boolean => typeof name === "string" && isObject(parameters);

/** Returns the recording, migrated to the current version, or the reason why it cannot be played. */
export function readRecording(file: string, shownAs: string): Recording | string {
  if (!fs.existsSync(file))
    return `There is no recording ${shownAs}. Make it with \`odd test --record\`, or give the test \`replies\`.`;
  const damaged = (why: string): string =>
    `The recording ${shownAs} is damaged: ${why}\nMake it again with \`odd test --record\`.`;
  try {
    const read: unknown = parse(decodeText(fs.readFileSync(file)), { logLevel: "error" });
    if (!isObject(read) || typeof read.version !== "number") return damaged("it has no version.");
    if (read.version > RECORDING_VERSION) return `The recording ${shownAs} has version ${read.version}. Please upgrade odd.`;
    const hasAgents =
      isObject(read.agents) && isListOf(Object.values(read.agents), (agent) => isListOf(agent.mcp_tools ?? [], isSpec));
    const { steps = {} } = read;
    const hasSteps = isObject(steps) && isListOf(Object.values(steps), (step) => isListOf(step.replies, isReply));
    if (!hasAgents || !hasSteps || !isListOf(read.replies, isReply)) return damaged("its replies or agents are incomplete.");
    const recording = read as unknown as Recording;
    const tools = Object.values(recording.agents).flatMap(({ tools, mcp_tools = [] }) => [tools, mcp_tools].flat());
    for (const owner of [recording, ...Object.values(recording.steps ?? {})])
      owner.replies = migrateReplies(owner.replies, recording.version > 1 ? undefined : (tools as AgentSetup["tools"]));
    return recording;
  } catch (error) {
    return damaged(firstLine(errorMessage(error)));
  }
}
