import { type AgentConfig, type InputConfig, isWorkflow } from "../../../config/agent-config.js";
import { html, type Markup } from "../markup.js";
import { renderSelect } from "../parts.js";
import { renderApiForm, renderEmpty, type SitePage } from "./layout.js";

function renderControl(name: string, input: InputConfig): Markup {
  const isRequired = input.default === undefined;
  const value = String(input.default ?? "");
  const choices = (input.enum ?? (input.type === "boolean" ? [true, false] : undefined))?.map(String);
  if (choices) return renderSelect(name, isRequired ? [["", "Choose…"], ...choices] : choices, value, isRequired);
  const attributes = html`name="${name}"${isRequired && " required"}`;
  if (input.type === "file") return html`<input type="file" ${attributes}>`;
  // A browser drops a newline that directly follows the tag, so one is put there in case the text starts with its own.
  if (input.type === "string") return html`<textarea ${attributes} rows="1">${"\n"}${value}</textarea>`;
  return html`<input type="number" step="${input.type === "integer" ? 1 : "any"}" value="${value}" ${attributes}>`;
}

function renderForm(config: AgentConfig): Markup {
  const needsTask = !config.task && !isWorkflow(config);
  const inputs = Object.entries(config.inputs).map(
    ([name, input]) =>
      html`<label>${name} ${input.description && html`<span class="dim">${input.description}</span>`}
        ${renderControl(`inputs.${name}`, input)}</label>`,
  );
  return renderApiForm("api/runs", "The run was started.", [
    html`<input type="hidden" name="agent" value="${config.name}">`,
    html`<label>Task ${!needsTask && html`<span class="dim">(optional)</span>`}
      <textarea name="task" rows="4" placeholder="${config.task}"${needsTask && " required"}></textarea></label>`,
    inputs,
    html`<label class="choice"><input type="checkbox" name="patch" value="true"> Work on a copy, and give the changes as a patch</label>
      <div class="buttons"><button class="primary">Start run</button></div>`,
  ]);
}

export function buildNewRunPage(agents: AgentConfig[], chosen: AgentConfig | undefined): SitePage {
  const renderLink = ({ name }: AgentConfig): Markup =>
    html`<a href="?agent=${encodeURIComponent(name)}"${name === chosen?.name && html` aria-current="true"`}>${name}</a>`;
  const tabs = html`<nav class="tabs" aria-label="Agent">${agents.map(renderLink)}</nav>`;
  const content = chosen
    ? [tabs, chosen.description && html`<p>${chosen.description}</p>`, renderForm(chosen)]
    : [renderEmpty("No agent was named.", html`To start runs here, name their files: <code>odd ui agents/*.yaml</code>`)];
  return { title: "New run", section: "New run", parts: [html`<h1>New run</h1>`, ...content] };
}
