import { isWorkflow } from "../../config/agent-config.js";
import { loadAgent } from "../../config/load.js";
import { withoutSecrets } from "../../config/secrets/without-secrets.js";
import { previewRequest } from "../../runtime/agent/preview.js";
import { UserError } from "../../util/errors.js";
import { describeAgent, describeWorkflow, formatSections } from "../../views/explain/agent.js";
import { drawWorkflow } from "../../views/explain/mermaid.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { createLoadContext } from "../context.js";

export async function explainCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json", "mermaid"]);
  const where = createLoadContext(args);
  const loaded = await loadAgent(args.words[0] ?? "", where);
  const policy = await where.loadPolicy?.();
  const agent = withoutSecrets(loaded);
  stderr.findings(agent.warnings);
  if (format === "mermaid" && !isWorkflow(agent))
    throw new UserError("--format mermaid draws the steps of a workflow, and this file has none.", "Use --format text or json.");
  if (format === "json") {
    const { config } = policy?.apply(agent) ?? agent;
    const sandbox = { ...config.sandbox, protect: config.sandbox.protect.concat(policy?.listAdded("protect", agent) ?? []) };
    const permissions = { ...config.permissions, ask: config.permissions.ask.concat(policy?.listAdded("ask", agent) ?? []) };
    stdout.json({ ...config, sandbox, permissions }, 2);
  } else if (isWorkflow(agent) && format === "mermaid") stdout.lines(drawWorkflow(agent));
  else {
    const sections = isWorkflow(agent) ? describeWorkflow(agent) : describeAgent(agent, await previewRequest(agent, where.home));
    stdout.lines(formatSections(sections, stdout.paint, policy?.describe(agent)));
  }
  return EXIT.done;
}
