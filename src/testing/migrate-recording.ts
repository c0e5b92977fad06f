// Makes the replies of a recording play as they did, although odd has come to treat some of them differently.
import { getTargetKind } from "../catalog/tools.js";
import { findWrittenCall } from "../loop/written-call.js";
import { findBuiltin } from "../tools/builtin/index.js";
import { coerceArguments } from "../tools/coerce.js";
import { isObject, type JsonObject, parseJson } from "../util/json.js";
import type { ScriptedCall, ScriptedReply } from "./script.js";

const LATER_SEARCH_ARGUMENTS = ["context", "ignore_case", "literal"];
/** The arguments that tools have gained since version 2 of recordings began. */
const GAINED_ARGUMENTS: Record<string, string> = { shell: "background", search: "files_only", delegate: "inputs" };
const SCRATCH_PATH = /^(\/tmp|\/run\/odd\/io|\$\{?(TMPDIR|ODD_OUTPUT)\}?)(\/|$)/;
const MEDIA_FILE = /\.(pdf|png|jpe?g|gif|webp)$/i;
const QUOTE_NOTE = "(The recorded answer has a call written as text.)";

/** The parameters of each tool that a recording of version 1 describes, by its name. Later versions need none. */
type Schemas = Map<string, JsonObject>;

function wasUnsupported({ tool, args = {} }: ScriptedCall, schemas: Schemas): boolean {
  if (JSON.stringify(coerceArguments(args, schemas.get(tool) ?? {})) !== JSON.stringify(args)) return true;
  if (tool === "search" && LATER_SEARCH_ARGUMENTS.some((key) => key in args)) return true;
  if (getTargetKind(tool) !== "path" || typeof args.path !== "string") return false;
  return SCRATCH_PATH.test(args.path) || (tool === "read" && MEDIA_FILE.test(args.path));
}

/** A call that the tools refused then must fail again, because the replies that follow work around that failure. */
function migrateCall(call: ScriptedCall, schemas?: Schemas): ScriptedCall {
  const { tool, args = {}, failed, replies } = call;
  // A sub-agent's replies show that the arguments were accepted.
  const hasGuessed = !replies && Object.keys(args).some((key) => GAINED_ARGUMENTS[tool] === key);
  const wasRefused = failed && (hasGuessed || (schemas && wasUnsupported(call, schemas)));
  const malformed = call.malformed ?? (wasRefused ? JSON.stringify(args) : undefined);
  return { ...call, malformed, replies: replies?.map((reply) => migrateReply(reply, schemas)) };
}

/** In version 1 the model was not asked about a call written as text, so there is no answer to that. It becomes a quotation. */
function migrateReply(reply: ScriptedReply, schemas?: Schemas): ScriptedReply {
  const { text = "", calls } = reply;
  if (calls?.length) return { ...reply, calls: calls.map((call) => migrateCall(call, schemas)) };
  if (!schemas || (schemas.has("submit") && parseJson(text) !== undefined)) return reply;
  const forms = [text, `${text}\n${QUOTE_NOTE}`, `\`\`\`\n${text}\n\`\`\`\n${QUOTE_NOTE}`];
  return { ...reply, text: forms.find((form) => !findWrittenCall(form, [...schemas.keys()])) ?? text };
}

function describeTool(tool: string | JsonObject): [name: string, parameters: unknown] {
  if (typeof tool === "string") return [tool, findBuiltin(tool)?.parameters];
  return tool.output ? ["submit", tool.output] : [String(tool.name ?? "delegate"), tool.parameters];
}

/** `tools` are those that a recording of version 1 lists for its agents. */
export function migrateReplies(replies: ScriptedReply[], tools?: (string | JsonObject)[]): ScriptedReply[] {
  const schemas = tools && new Map(tools.map(describeTool).map(([name, schema]) => [name, isObject(schema) ? schema : {}]));
  return replies.map((reply) => migrateReply(reply, schemas));
}
