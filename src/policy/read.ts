import { checkHidePattern, checkRuleForm } from "../config/checks/patterns.js";
import { InvalidFileError, isError } from "../config/diagnostic.js";
import type { LoadContext } from "../config/files.js";
import { Reader } from "../config/reader.js";
import { checkAgainstSchema, type Format } from "../config/schema/conform.js";
import { Shape } from "../config/schema/shape.js";
import type { Node } from "../config/yaml/node.js";
import type { PolicyFile } from "../generated/policy-file.js";
import { policySchema } from "../generated/policy-schema.js";
import { validatePolicy } from "../generated/policy-validator.js";
import { parseRule } from "../permissions/rule.js";
import { UserError } from "../util/errors.js";
import { isInside, relativePath } from "../util/files.js";

const POLICY_FORMAT: Format = { shape: new Shape(policySchema), validate: validatePolicy };

/** One policy file, with its paths absolute and their links followed. */
export interface TeamPolicy extends PolicyFile {
  /** The file's path for messages. */
  name: string;
  sandbox: NonNullable<PolicyFile["sandbox"]>;
}

function readPolicyTree(file: string, reader: Reader): Node | undefined {
  const { problems } = reader;
  const tree = reader.readDocument(file, POLICY_FORMAT, "a bound, such as `models:` or `sandbox:`");
  if (!tree) return undefined;
  checkAgainstSchema(tree, POLICY_FORMAT, problems);
  // A rule may name a tool that only some agents have, but a rule that no agent can match is a mistake.
  for (const node of [...tree.itemsAt("deny"), ...tree.itemsAt("ask")]) checkRuleForm(node, parseRule(node.text), problems);
  for (const pattern of [...tree.itemsAt("hide"), ...tree.itemsAt("protect")]) checkHidePattern(pattern, problems);
  return tree;
}

/** Throws if the file is missing or has an error, so that a mistake never removes a bound. */
export function readPolicy(file: string, where: LoadContext): TeamPolicy {
  const name = isInside(file, where.cwd) ? relativePath(where.cwd, file) : file;
  if (where.files.stat(file)?.isFolder !== false)
    throw new UserError(`There is no policy file ${name}.`, "Check the path in --policy or ODD_POLICY.");
  const reader = new Reader(where);
  const tree = readPolicyTree(file, reader);
  const [root, read, write] = ["root", "read", "write"].map((key) =>
    tree?.get("sandbox", key)?.items.map((item) => where.files.identify(reader.resolveNodePath(item))),
  );
  const errors = reader.problems.findings(where.cwd).filter(isError);
  if (!tree || errors.length) throw new InvalidFileError(errors);
  const written = tree.toJS() as PolicyFile;
  // In .gitignore, `./a` would match nothing.
  for (const key of ["hide", "protect"] as const) written[key] &&= written[key].map((pattern) => pattern.replace(/^\.\//, "/"));
  const sandbox = { ...written.sandbox, root: root?.[0], read, write };
  if (!root && !read && !write && (sandbox.network ?? true) === true) return { ...written, name, sandbox };
  // A command on the host would be outside every bound on paths and the network.
  return { host_commands: [], ...written, name, sandbox: { isolation: "required", ...sandbox } };
}
