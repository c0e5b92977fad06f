// Turns a page into text. It is a bundle of its own, which media/decoder.ts runs in a worker thread.
import { convert } from "html-to-text";
import { Parser } from "htmlparser2";
import { serveJobs } from "../../media/serve-jobs.js";
import { MAX_PAGE_TEXT_BYTES, TooLargeError } from "../../util/size-limits.js";

const MAX_OPEN_ELEMENTS = 5000;
/** Deeper elements are left out, since the converter is recursive. */
const MAX_SHOWN_DEPTH = 200;

const SELECTORS = [
  ...["h1", "h2", "h3", "h4", "h5", "h6"].map((selector) => ({ selector, options: { uppercase: false } })),
  ...["img", "svg", "noscript"].map((selector) => ({ selector, format: "skip" })),
  { selector: "a", options: { hideLinkHrefIfSameAsText: true } },
  { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
  ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: " | " } })),
];

serveJobs(async (html: string): Promise<string> => {
  // The parser's time for each tag grows with the number of open elements.
  let open = 0;
  const onopentagname = (): void => {
    if (++open > MAX_OPEN_ELEMENTS) throw new Error(`its HTML is nested deeper than the limit of ${MAX_OPEN_ELEMENTS} elements`);
  };
  new Parser({ onopentagname, onclosetag: () => void open-- }).end(html);
  const text = convert(html, { wordwrap: false, selectors: SELECTORS, limits: { maxDepth: MAX_SHOWN_DEPTH } });
  if (text.length > MAX_PAGE_TEXT_BYTES) throw new TooLargeError("its text", MAX_PAGE_TEXT_BYTES);
  return text;
});
