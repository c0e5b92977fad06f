import type { AgentDefinition } from "../config/agent-config.js";
import type { ToolSpec } from "../core/tool.js";
import { barePolicy, realPath } from "../sandbox/policy.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { builtinsOf, otherToolsOf, systemPromptOf } from "./system-prompt.js";

/** What the model would be told, without a key and without starting anything. An input without a default stays an expression. */
export async function previewOf(agent: AgentDefinition, home: string): Promise<{ systemPrompt: string; tools: ToolSpec[] }> {
  const { inputs, sandbox } = agent.config;
  const defaults = Object.entries(inputs).flatMap(([name, input]) =>
    input.default === undefined ? [] : [[name, input.default]],
  );
  const policy = { ...barePolicy(realPath(sandbox.root) ?? sandbox.root, "none"), hide: [sandbox.hide] };
  const { workspace } = new Sandbox(policy, { env: {}, home, claimsFolder: "" });
  const tools = [...builtinsOf(agent, {}), ...otherToolsOf(agent, 0, () => Promise.reject(new Error("This is only a preview.")))];
  return {
    systemPrompt: await systemPromptOf(agent, Object.fromEntries(defaults), workspace),
    tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
  };
}
