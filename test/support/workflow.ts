// Runs a workflow in this process. Its agents are scripted, and each has its name as its prompt.

import fs from "node:fs";
import { BASE, TestHarness } from "./in-process.js";

export const expression = (source) => `\${{ ${source} }}`;
export const submit = (args) => ({ calls: [{ name: "submit", args }] });
export const VERDICT = {
  output: {
    type: "object",
    properties: { verdict: { enum: ["ok", "changes"] }, files: { type: "array", items: { type: "string" } } },
  },
};

export class WorkflowHarness extends TestHarness {
  constructor(workflow, agents = {}, script = []) {
    super(script, workflow);
    for (const [name, agent] of Object.entries(agents)) {
      const model = agent.steps ? {} : { ...BASE, system_prompt: name };
      this.write({ [`agents/${name}.yaml`]: { ...model, sandbox: { isolation: "none" }, ...agent } });
    }
  }

  declare(workflow) {
    this.write({ "agents/agent.yaml": { ...workflow, sandbox: { root: "../root", isolation: "none", ...workflow.sandbox } } });
  }

  start = (settings = {}) => this.runTask({ task: undefined, ...settings });
  readLog = () => (fs.existsSync(this.path("root/log")) ? this.read("root/log").trim().split("\n") : []);
}
