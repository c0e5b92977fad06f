// Extracts the text of each page of a PDF. It is a bundle of its own, which decoder.ts runs in a worker thread.
import { getDocumentProxy } from "unpdf";
import { errorMessage } from "../util/errors.js";
import { MAX_ATTACHED_TEXT_BYTES, MAX_PDF_PAGES, TooLargeError } from "../util/size-limits.js";
import { serveJobs } from "./serve-jobs.js";

/** A PDF must not make the library compile code, or load fonts and modules. */
const OPTIONS = { isEvalSupported: false, useSystemFonts: false, disableFontFace: true, useWasm: false, verbosity: 1 };
/** The library skips content that it cannot unpack, and says so only in a warning. */
const SKIPPED_CONTENT = /Invalid stream|ignoring errors/i;

function rejectUnreadable(error: unknown): never {
  if (error instanceof Error && error.name === "PasswordException")
    throw new Error("it is an encrypted PDF that needs a password");
  throw new Error(`it is a damaged PDF (${errorMessage(error).replace(/\.$/, "")})`);
}

serveJobs(async (bytes: Uint8Array, warnings): Promise<string[]> => {
  const pdf = await getDocumentProxy(new Uint8Array(bytes), OPTIONS).catch(rejectUnreadable);
  if (!pdf.numPages) throw new Error("it is a PDF without pages");
  if (pdf.numPages > MAX_PDF_PAGES) throw new Error(`it has ${pdf.numPages} pages, more than the limit of ${MAX_PDF_PAGES}`);
  const pages: string[] = [];
  let size = 0;
  for (let number = 1; number <= pdf.numPages; number++) {
    const page = await pdf.getPage(number).catch(rejectUnreadable);
    const { items } = await page.getTextContent().catch(rejectUnreadable);
    const text = items.map((item) => ("str" in item ? item.str + (item.hasEOL ? "\n" : "") : "")).join("");
    size += Buffer.byteLength(text);
    if (size > MAX_ATTACHED_TEXT_BYTES) throw new TooLargeError("its text", MAX_ATTACHED_TEXT_BYTES);
    pages.push(text.trim());
    page.cleanup();
  }
  await pdf.destroy();
  if (!size && [...warnings].some((warning) => SKIPPED_CONTENT.test(warning)))
    rejectUnreadable("the content of its pages cannot be unpacked");
  return pages;
});
