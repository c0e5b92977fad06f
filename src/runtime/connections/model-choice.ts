// Chooses another model in the middle of a run.
import { listCatalogIds } from "../../catalog/prices.js";
import { findVendor } from "../../catalog/vendors.js";
import { isWorkflow } from "../../config/agent-config.js";
import { unlessAborted } from "../../util/async.js";
import { UserError } from "../../util/errors.js";
import { unique } from "../../util/json.js";
import { type Models, type PreparedAgent, prepareAgent } from "../prepare.js";
import type { RunRecorder } from "../run-recorder.js";

/** Makes the checks of a run's start for the model, and changes nothing if one fails. Returns any warning. */
export async function selectModel(id: string, recorder: RunRecorder, signal: AbortSignal): Promise<string | undefined> {
  const { agent, settings, resources } = recorder.run;
  const { prepared, runtime } = resources;
  if (agent.kind === "workflow") throw new UserError("A workflow has no model of its own.");
  const { models } = await unlessAborted(prepareAgent(prepared.top, { ...settings, model: id }, runtime, prepared), signal);
  const own = models.get(prepared.top) as Models;
  await unlessAborted(own[0].warmUp(), signal);
  // A run that has not started yet gets the model from the settings in `run.started`.
  if (recorder.isRecorded) await recorder.recordBetweenMessages({ type: "model.selected", id, model: own[0].label });
  resources.prepared = { ...prepared, models };
  agent.models = own;
  settings.model = id;
  return own[0].warning;
}

/** Lists the ids that the provider is likely to know: those of the agent file and, at its own endpoint, of the catalogue. */
export function listModelIds({ top, models }: PreparedAgent): string[] {
  if (isWorkflow(top)) return [];
  const labels = [...models.values()].flat().map(({ label }) => label);
  const [provider = ""] = models.get(top)?.[0].label.split("/") ?? [];
  const connected = labels.filter((label) => label.startsWith(`${provider}/`)).map((label) => label.slice(provider.length + 1));
  const catalogId = top.config.provider.base_url ? undefined : findVendor(provider)?.catalogId;
  const ids = [top.config.model.id, ...connected, ...(catalogId ? listCatalogIds(catalogId) : [])];
  return unique(ids).filter((id) => /^[\w./:@-]+$/.test(id));
}
