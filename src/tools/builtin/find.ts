import { countListed, defineBuiltin, parameters, TEXT, toHint } from "./define.js";
import { describeQuery, explainIgnoredGlob, FILE_RECORD, globTest, nameFlags, openScope, ripgrep } from "./ripgrep.js";

const MAX_FILES = 1000;

export const findTool = defineBuiltin<{ pattern: string; path?: string }>({
  name: "find",
  description: "Find files by glob, such as src/**/*.ts. Honours .gitignore.",
  parameters: parameters(["pattern"], { pattern: { type: "string", minLength: 1 }, path: TEXT }),
  traits: { access: "list", targets: ["path"] },
  display: { subject: describeQuery, summary: (result) => countListed(result, "files", "file") },
  async execute({ pattern, path = "." }, { sandbox: { workspace }, signal }) {
    const scope = openScope(path, workspace, signal);
    const matches = await globTest(pattern, scope);
    const found: string[] = [];
    for await (const records of ripgrep(["--files", ...nameFlags(pattern)], FILE_RECORD, scope))
      for (const [file = ""] of records) if (matches(file)) found.push(file);
    const files: string[] = [];
    for (const file of found.sort()) {
      if (workspace.isHidden(file)) continue;
      if (files.length === MAX_FILES) return { files, truncated: true, hint: "There are more. Narrow the pattern or the path." };
      files.push(workspace.display(file));
    }
    return { files, ...toHint(!found.length && (await explainIgnoredGlob(pattern, scope))) };
  },
});
