import { buildDefaultUrl, type CloudPlace, completeUrl } from "../catalog/clouds.js";
import { APIS, defaultApi, findVendor, PROVIDER_NAMES } from "../catalog/vendors.js";
import { UserError } from "../util/errors.js";
import { suggest } from "../util/words.js";
import type { Endpoint } from "./endpoint.js";

export type AddressOptions = Pick<Endpoint, "provider"> & Partial<Pick<Endpoint, "api" | "baseUrl">> & CloudPlace;

export interface Address extends Pick<Endpoint, "provider" | "vendor" | "api" | "baseUrl" | "region"> {
  /** The variables that the address was looked up in. Whoever sets one of them chooses where the key goes. */
  steering: string[];
}

const AWS_REGION_VARIABLES = ["AWS_REGION", "AWS_DEFAULT_REGION"];
/** A region becomes part of a host's name. */
const REGION = /^[a-z0-9-]+$/;

/** Resolves where a provider's requests go, and in which protocol. It needs no key, and connects to nothing. */
export function resolveAddress(given: AddressOptions, get: (name: string) => string | undefined): Address {
  const provider = given.provider.toLowerCase();
  const vendor = findVendor(provider);
  if (!vendor) throw new UserError(`Unknown provider "${given.provider}": ${suggest(provider, PROVIDER_NAMES)}`);
  if (given.api && !APIS.includes(given.api)) throw new UserError(`Unknown api "${given.api}": ${suggest(given.api, APIS)}`);

  if (vendor.cloud === "vertex" && !(given.project && given.region)) {
    const fix = "Write it as provider: { name: vertex, project: my-project, region: global }.";
    throw new UserError(`Provider "vertex" needs provider.${given.project ? "region" : "project"}.`, fix);
  }
  const variable = vendor.cloud === "bedrock" && !given.region ? AWS_REGION_VARIABLES.find((name) => get(name)) : undefined;
  const region = variable ? get(variable)?.trim() : given.region;
  if (variable && !REGION.test(region ?? ""))
    throw new UserError(`${variable} is not the name of a region.`, "Give one such as us-east-1.");
  if (vendor.cloud === "bedrock" && !region)
    throw new UserError('Provider "bedrock" needs a region.', "Set provider.region, or export AWS_REGION.");

  const place = { region, project: given.project, id: given.id };
  const chosen = (given.baseUrl ?? get(vendor.urlVariable))?.trim();
  if (chosen === undefined && vendor.cloud === "azure") {
    const fix = `Set provider.base_url to ${vendor.baseUrl}, or export ${vendor.urlVariable}.`;
    throw new UserError('Provider "azure" needs the address of your resource.', fix);
  }
  if (chosen !== undefined && !(/^https?:\/\//i.test(chosen) && URL.canParse(chosen))) {
    const source = given.baseUrl ? "provider.base_url" : vendor.urlVariable;
    throw new UserError(`${source} is not an http or https address.`, `Give one such as ${vendor.baseUrl}.`);
  }
  const api = given.api ?? defaultApi(vendor, chosen);
  const baseUrl = completeUrl(vendor, api, chosen ?? buildDefaultUrl(vendor, api, place), place);
  const steering = [...(given.baseUrl ? [] : [vendor.urlVariable]), ...(variable ? [variable] : [])];
  return { provider, vendor, api, baseUrl, region, steering };
}
