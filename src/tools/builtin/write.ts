import { isUtf8 } from "node:buffer";
import { REDACTED } from "../../core/redact.js";
import type { Workspace } from "../../sandbox/files/workspace.js";
import { tryStat } from "../../util/files.js";
import { defineBuiltin, parameters, TEXT, toHint } from "./define.js";
import { buildDiff, MAX_DIFFED } from "./diff.js";

const BOM = "\ufeff";

/** Gives `text` the byte order mark and the most frequent line end of `old`, unless they are all that it changes. */
function keepFormat(old: string, text: string): string {
  const [plainOld, plainNew] = [old, text].map((each) => each.replace(/^\ufeff/, "").replaceAll("\r\n", "\n"));
  if (!text || old.includes("\0") || plainOld === plainNew) return text;
  const lineEnds = old.split("\n").length - 1;
  const crlfs = old.split("\r\n").length - 1;
  const converted = lineEnds ? text.replace(/\r?\n/g, crlfs > lineEnds / 2 ? "\r\n" : "\n") : text;
  return old.startsWith(BOM) && !text.startsWith(BOM) ? BOM + converted : converted;
}

/** `before` is empty for a new file, and undefined for one too large to compare. */
async function prepareWrite(path: string, content: string, workspace: Workspace): Promise<{ before?: Buffer; after: Buffer }> {
  const file = tryStat(workspace.writable(path)) && (await workspace.open(path).catch(() => undefined));
  if (!file) return { before: Buffer.alloc(0), after: Buffer.from(content) };
  try {
    const { size } = await file.stat();
    // A longer file cannot differ only in its line ends and byte order mark, so its start is enough.
    const length = Math.min(size, Math.max(MAX_DIFFED, 2 * Buffer.byteLength(content) + 4));
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(length) });
    const old = buffer.subarray(0, bytesRead);
    return { before: size <= MAX_DIFFED ? old : undefined, after: Buffer.from(keepFormat(old.toString(), content)) };
  } finally {
    await file.close();
  }
}

export const writeTool = defineBuiltin<{ path: string; content: string }>({
  name: "write",
  description: "Create or replace a file. Makes its folders.",
  parameters: parameters(["path", "content"], { path: TEXT, content: TEXT }),
  traits: { access: "write", targets: ["path"] },
  display: { subject: ({ path }) => path },
  async preview({ path, content }, { sandbox: { workspace } }) {
    const { before, after } = await prepareWrite(path, content, workspace);
    return before && buildDiff(before, after);
  },
  async execute({ path, content }, { sandbox: { workspace }, redactor, attach }) {
    if (path.endsWith("/")) throw new Error(`${path} names a folder. Write a file in it, and the folder is made.`);
    const { before, after } = await prepareWrite(path, content, workspace);
    const oldText = content.includes(REDACTED) ? (before?.toString() ?? "") : "";
    if (redactor.text(oldText) !== oldText) {
      throw new Error(`${path} holds a secret, which writing ${REDACTED} in its place would lose. Use edit on the rest.`);
    }
    workspace.write(path, after);
    attach({ diff: before && (await buildDiff(before, after)) });
    const wasInvalid = before && !isUtf8(before) && "The old content was not valid UTF-8. The file is UTF-8 now.";
    return { path, bytes: after.length, ...toHint(wasInvalid) };
  },
});
