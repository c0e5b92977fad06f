import type { Session } from "../../runtime/session.js";
import { formatTokens } from "../../views/format.js";
import { formatUsageLine } from "../../views/terminal/outcome.js";

/** Turns, tokens, cost and how full the context is. */
export function formatStatus({ model, state, result }: Session): string {
  if (!model) return formatUsageLine(result);
  const { contextWindow } = model.facts;
  const percent = Math.round((100 * state.history.tokens) / contextWindow);
  return `${formatUsageLine(result)} · context ${percent}% of ${formatTokens(contextWindow)}`;
}
