// The action that a file declares with `request`: one HTTP request, filled in from a template.
import { fill, findExpressions, findWholeExpression, listVariables } from "../expressions/template.js";
import { checkAddress, type JsonResponse, sendJson } from "../net/send-json.js";
import { UserError } from "../util/errors.js";
import { asText, isObject, type JsonObject, mapValues } from "../util/json.js";
import { quote } from "../util/words.js";
import type { Action, LookUp } from "./action.js";

export interface RequestTemplate {
  method: string;
  url: string;
  headers: Record<string, string>;
  json?: unknown;
}

type Declaration = RequestTemplate & { parameters?: JsonObject; markdown: string[] };

/** No encoded value holds this character, so it can mark the places where one was filled in. */
const MARK = "\0";
/** These are the usual fields for the address of what a request has made, with the ones for people first. */
const URL_FIELDS = ["html_url", "web_url", "permalink", "url"];

const fillText = (template: string, lookUp: LookUp): string => fill(template, (reference) => asText(lookUp(reference) ?? ""));

/** Fills in every text of a value. A text that is one whole expression keeps the type of its value, or is left out if it has none. */
export function fillJson(template: unknown, lookUp: LookUp): unknown {
  if (Array.isArray(template)) return template.map((item) => fillJson(item, lookUp)).filter((item) => item !== undefined);
  if (isObject(template)) {
    const entries = Object.entries(mapValues(template, (item) => fillJson(item, lookUp)));
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  if (typeof template !== "string") return template;
  const whole = findWholeExpression(template);
  return whole ? lookUp(whole) : fillText(template, lookUp);
}

/** Percent-encodes all values except variables and an input that begins the address. Throws if one could change the path. */
function fillUrl(template: string, lookUp: LookUp): string {
  const marked = fill(template.trim(), (reference) => {
    const text = asText(lookUp(reference) ?? "");
    const isBase = reference.index === "${{".length;
    return reference.scope === "env" || isBase ? text : MARK + encodeURIComponent(text);
  });
  const segments = (marked.split(/[?#]/)[0] ?? "").split("/").filter((segment) => segment.includes(MARK));
  const wrong = segments.map((segment) => segment.replaceAll(MARK, "")).find((segment) => /^\.{0,2}$/.test(segment));
  if (wrong === undefined) return marked.replaceAll(MARK, "");
  const names = findExpressions(template.split("?")[0] ?? "").flatMap(({ scope, name }) => (scope === "env" ? [] : name));
  throw new Error(`A part of the address would be ${quote(wrong)}. ${names.join(" and ")} must not be empty, "." or "..".`);
}

function findUrl({ json, headers }: JsonResponse): string | undefined {
  const candidates = [...URL_FIELDS.map((field) => (json as JsonObject | undefined)?.[field]), headers.location];
  return candidates.find((each): each is string => typeof each === "string" && /^https?:\/\/\S+$/.test(each));
}

/** `secrets` are the variables that must not go astray, and `redact` takes their values out of a response. */
export function defineRequest(declaration: Declaration, secrets: string[], redact: (text: string) => string): Action {
  const { method, url, json, headers: written, parameters = {}, markdown } = declaration;
  return {
    markdown,
    getParameters: () => parameters,
    show: ({ lookUp }) => ({ method, url: fillUrl(url, lookUp), body: fillJson(json, lookUp) }),
    listEndpoints: ({ args, lookUp }) => (args ? [fillUrl(url, lookUp)] : []),
    requireVariables({ name, variables, lookUp }) {
      variables.refuseRedirect(listVariables(url), secrets);
      const address = fillUrl(url, lookUp);
      // A step may still give an input that the address needs.
      const wrong = !/^[^/]*(\/\/[^/]*)?(\$\{\{|%24%7B%7B)/.test(address) && checkAddress(address);
      if (wrong) throw new UserError(`The address of the action "${name}" ${wrong}.`, `Fix what ${url} gives.`);
    },
    async send({ lookUp, variables: { env }, signal }) {
      const headers = mapValues(written, (value) => fillText(value, lookUp).trim());
      const request = { method, url: fillUrl(url, lookUp), headers, json: fillJson(json, lookUp) };
      const response = await sendJson({ ...request, env, signal, redact });
      if (response.outcome !== "done") return { status: response.outcome, error: response.problem };
      return { status: "done", url: findUrl(response), output: response.json ?? null };
    },
  };
}
