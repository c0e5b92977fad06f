import type { WorkflowDefinition } from "../../config/agent-config.js";
import type { Step } from "../../config/steps.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { describeWork, listFlowOptions } from "./steps.js";

/** An underscore inside a word is not Markdown. */
const SPECIAL = /[^\p{L}\p{N} .,=!?'/()…_-]|(?<![a-z\d])_|_(?![a-z\d])/giu;
const MAX_LABEL_LENGTH = 120;
const DECISION = ["{", "}"];
const TERMINAL = ["([", "])"];
const SHAPES = { agent: ["(", ")"], run: ["[", "]"], action: ["[/", "/]"], approve: ["{{", "}}"], question: ["{{", "}}"] };

/** An arrow that still lacks its end. */
interface Exit {
  from: string;
  label?: string;
}

/** Whatever Mermaid could read as syntax, Markdown, HTML or a directive becomes an entity code. */
function formatLabel(...lines: string[]): string {
  const escapeText = (text: string): string => text.replace(SPECIAL, (each) => `#${each.codePointAt(0)};`);
  return `"${lines.map((line) => escapeText(shorten(oneLine(line), MAX_LABEL_LENGTH))).join("<br>")}"`;
}

/** Draws a workflow's steps as a Mermaid flowchart. */
export function drawWorkflow(workflow: WorkflowDefinition): string[] {
  const nodes: string[] = [];
  // The arrows are kept apart from the nodes, since an arrow inside a subgraph would move both of its nodes there.
  const arrows: string[] = [];

  function addNode([open, close]: string[], entries: Exit[], ...lines: string[]): string {
    const id = `n${nodes.length}`;
    nodes.push(`${id}${open}${formatLabel(...lines)}${close}`);
    for (const { from, label } of entries) arrows.push(`${from} -->${label ? `|${label}|` : ""} ${id}`);
    return id;
  }

  function addStep(entries: Exit[], step: Step): Exit[] {
    if (step.if === undefined) return addBody(entries, step);
    const from = addNode(DECISION, entries, `if ${step.if}`);
    return [...addBody([{ from, label: "yes" }], step), { from, label: "no" }];
  }

  function addBody(entries: Exit[], step: Step): Exit[] {
    const options = listFlowOptions(step);
    if (step.kind !== "steps")
      return [{ from: addNode(SHAPES[step.kind], entries, step.name, describeWork(step, workflow), ...options) }];
    const title = [step.name, ...(step.parallel ? ["in parallel"] : []), ...options].join(", ");
    nodes.push(`subgraph n${nodes.length} [${formatLabel(title)}]`);
    const loop = step.until && addNode(TERMINAL, entries, `max_rounds ${step.max_rounds}`);
    const starts = loop ? [{ from: loop }] : entries;
    const exits = step.parallel ? step.steps.flatMap((inner) => addStep(starts, inner)) : step.steps.reduce(addStep, starts);
    const until = loop && addNode(DECISION, exits, `until ${step.until}`);
    if (until) arrows.push(`${until} -->|no| ${loop}`);
    nodes.push("end");
    return until ? [{ from: until, label: "yes" }] : exits;
  }

  const { name, steps } = workflow.config;
  addNode(TERMINAL, steps.reduce<Exit[]>(addStep, [{ from: addNode(TERMINAL, [], name) }]), "done");
  return ["flowchart TD", ...[...nodes, ...arrows].map((line) => `  ${line}`)];
}
