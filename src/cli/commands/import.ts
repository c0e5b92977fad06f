import path from "node:path";
import { FOREIGN_FORMATS } from "../../config/foreign-formats.js";
import { type ImportReport, importFiles } from "../../import/import-files.js";
import { groupLosses } from "../../import/render.js";
import { UserError } from "../../util/errors.js";
import { plainText } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { createLoadContext } from "../context.js";

function formatReport({ source, format, written, losses, error }: ImportReport): string[] {
  const { paint } = stdout;
  if (error) return [`${paint.red("✘")} ${plainText(source)}`, `  ${plainText(error)}`];
  const agents = written.filter((file) => file.endsWith(".yaml")).join(", ");
  const lines = groupLosses(losses).map((loss) => `  ${paint.yellow("lost")} ${plainText(loss)}`);
  return [`${paint.green("✔")} ${plainText(`${source} (${format}) → ${agents}`)}`, ...lines];
}

export async function importCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json"]);
  const from = args.choice("from", FOREIGN_FORMATS);
  const [provider, model] = [args.text("provider"), args.text("model")];
  if (!provider !== !model) throw new UserError("--provider and --model go together.", "Give both, or neither.");
  const where = { ...createLoadContext(), loadPolicy: undefined };
  const out = path.resolve(where.cwd, args.text("out") ?? "agents");
  const files = await importFiles(args.words, { out, from, base: provider ? { provider, model } : undefined }, where);

  const failed = files.filter(({ error }) => error).length;
  const next = failed < files.length ? " Each file lists its losses. `odd explain FILE` shows what an agent may do." : "";
  const summary = `Imported ${files.length - failed} of ${count(files.length, "file")}.${next}`;
  if (format === "json") stdout.json({ files }, 2);
  else stdout.lines([...files.flatMap(formatReport), "", summary]);
  return failed ? EXIT.failed : EXIT.done;
}
