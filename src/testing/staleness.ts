import { isDeepStrictEqual } from "node:util";
import { structuredPatch } from "diff";
import { type AgentSetup, toYaml } from "./recording.js";

const MAX_LINES = 30;

/** The lines that differ, with `-` for the first text and `+` for the second. */
function formatChangedLines(before: string, after: string): string {
  const [from, to] = [before, after].map((text) => (text.endsWith("\n") ? text : `${text}\n`));
  const patch = structuredPatch("", "", from ?? "", to ?? "", "", "", { context: 1, timeout: 1000 });
  const lines = patch?.hunks.flatMap((hunk) => hunk.lines.map((line) => `${line[0]} ${line.slice(1)}`)) ?? [];
  if (!lines.length) return patch ? "(only in the final newline)" : "(too much to show)";
  return [...lines.slice(0, MAX_LINES), ...(lines.length > MAX_LINES ? [`… ${lines.length - MAX_LINES} more lines`] : [])].join(
    "\n",
  );
}

export function describeStaleness(what: string, recorded: unknown, now: unknown): string[] {
  if (isDeepStrictEqual(recorded, now)) return [];
  const [before = "", after = ""] = [recorded, now].map((value) => (typeof value === "string" ? value : toYaml(value ?? null)));
  return [
    `The recording is stale: ${what} changed. Make it again with \`odd test --record\`.\n${formatChangedLines(before, after)}`,
  ];
}

export function compareSetup(agent: string, recorded: AgentSetup | undefined, now: AgentSetup): string[] {
  if (!recorded) return [`The recording is stale: it has no agent named "${agent}". Make it again with \`odd test --record\`.`];
  return [
    ...describeStaleness(`the model of "${agent}"`, recorded.model, now.model),
    ...describeStaleness(`the prompt of "${agent}"`, recorded.prompt, now.prompt),
    ...describeStaleness(`the tools of "${agent}"`, recorded.tools, now.tools),
    ...describeStaleness(`the MCP servers of "${agent}"`, recorded.mcp, now.mcp),
  ];
}
