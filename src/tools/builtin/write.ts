import { REDACTED } from "../../core/redact.js";
import type { Workspace } from "../../sandbox/files/workspace.js";
import { defineBuiltin, parameters } from "./define.js";
import { buildDiff, MAX_DIFFED } from "./diff.js";

/** Empty for a new file, and undefined for one too large to compare. */
async function oldContent(workspace: Workspace, path: string): Promise<Buffer | undefined> {
  const file = await workspace.open(path).catch(() => undefined);
  if (!file) return Buffer.alloc(0);
  try {
    return (await file.stat()).size <= MAX_DIFFED ? await file.readFile() : undefined;
  } finally {
    await file.close();
  }
}

export const writeTool = defineBuiltin<{ path: string; content: string }>({
  name: "write",
  description: "Create or replace a file. Makes its folders.",
  parameters: parameters({ path: { type: "string" }, content: { type: "string" } }, "path", "content"),
  traits: { access: "write", targets: ["path"] },
  display: { subject: ({ path }) => path },
  async preview({ path, content }, { sandbox: { workspace } }) {
    workspace.writable(path);
    const before = await oldContent(workspace, path);
    return before && buildDiff(before, Buffer.from(content));
  },
  async execute({ path, content }, { sandbox: { workspace }, redactor, attach }) {
    if (path.endsWith("/")) throw new Error(`${path} names a folder. Write a file in it, and the folder is made.`);
    const before = await oldContent(workspace, path);
    const oldText = content.includes(REDACTED) ? (before?.toString() ?? "") : "";
    if (redactor.text(oldText) !== oldText) {
      throw new Error(`${path} holds a secret, which writing ${REDACTED} in its place would lose. Use edit on the rest.`);
    }
    const after = Buffer.from(content);
    workspace.write(path, after);
    attach({ diff: before && (await buildDiff(before, after)) });
    return { path, bytes: after.length };
  },
});
