import path from "node:path";
import type { PolicyContext } from "../config/agent-policy.js";
import { once } from "../util/async.js";
import type { Environment } from "../util/environment.js";
import { unique } from "../util/json.js";

/** Puts a context under `ODD_POLICY` and the named policies. They are read on first use, and only once. */
export function withPolicy<Context extends PolicyContext>(where: Context, env: Environment, named: readonly string[]): Context {
  const written = [...(where.policyFiles ?? []), ...(env.ODD_POLICY ? [env.ODD_POLICY] : []), ...named];
  const files = unique(written.map((file) => path.resolve(where.cwd, file)));
  if (!files.length) return where;
  const loadPolicy = once(async () => new (await import("./policies.js")).Policies(files, where, env));
  return { ...where, policyFiles: files, loadPolicy };
}
