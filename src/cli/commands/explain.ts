import { loadAgent } from "../../config/load.js";
import { withoutSecrets } from "../../config/without-secrets.js";
import { previewRequest } from "../../runtime/preview.js";
import { explainAgent } from "../../views/explain/agent.js";
import { formatFinding } from "../../views/terminal/diagnostics.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { createLoadContext } from "../load-context.js";

export async function explainCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json"]);
  const loaded = await loadAgent(args.words[0] ?? "", createLoadContext());
  const agent = { ...loaded, config: withoutSecrets(loaded.config) };
  stderr.lines(agent.warnings.flatMap((warning) => formatFinding(warning, stderr.paint)));
  if (format === "json") stdout.json(agent.config, 2);
  else stdout.lines(explainAgent(agent, await previewRequest(agent, createLoadContext().home), stdout.paint));
  return EXIT.done;
}
