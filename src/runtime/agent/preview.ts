import { describeActionTool, loadBuiltinActions } from "../../config/action-options.js";
import type { ModelAgent } from "../../config/agent-config.js";
import { showInput } from "../../config/inputs.js";
import type { ToolSpec } from "../../core/tool.js";
import { Sandbox } from "../../sandbox/sandbox.js";
import { bareSpec } from "../../sandbox/spec.js";
import { realPath } from "../../util/files.js";
import { mapValues } from "../../util/json.js";
import { buildOtherTools, listSandboxTools } from "./agent-tools.js";
import { buildSystemPrompt } from "./system-prompt.js";

/** Builds what the model would be told. It needs no key, and starts nothing. An input without a default stays an expression. */
export async function previewRequest(agent: ModelAgent, home: string): Promise<{ systemPrompt: string; tools: ToolSpec[] }> {
  const { inputs, sandbox } = agent.config;
  const defaults = Object.entries(inputs).flatMap(([name, input]) =>
    input.default === undefined ? [] : [[name, showInput(input, input.default)]],
  );
  const spec = { ...bareSpec(realPath(sandbox.root) ?? sandbox.root, "none"), hide: [sandbox.hide] };
  const { workspace } = new Sandbox(spec, { env: {}, home, locksFolder: "" });
  const builtins = await loadBuiltinActions();
  // Only the names of the inherited inputs shape `delegate`, and nothing calls it here.
  const tools = [
    ...listSandboxTools(agent, {}),
    ...Object.entries(agent.config.actions).map(([name, action]) =>
      describeActionTool(name, action, builtins.get(action.use ?? "")),
    ),
    ...buildOtherTools({ agent, depth: 0, inherited: mapValues(inputs, () => ""), runAgent: () => Promise.reject() }),
  ];
  return {
    systemPrompt: await buildSystemPrompt(agent, Object.fromEntries(defaults), workspace),
    tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
  };
}
