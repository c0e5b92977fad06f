import { visibleText } from "../core/plain-text.js";
import { paintFor } from "../views/paint.js";

export const EXIT = { done: 0, failed: 1, nothingRan: 2, limit: 3 };

/** One of the process's two outputs. */
function outputTo(name: "stdout" | "stderr") {
  let isOpen: boolean | undefined;
  const stream = (): NodeJS.WriteStream => {
    if (isOpen === undefined) {
      isOpen = true;
      process[name].on("error", (error: NodeJS.ErrnoException) => {
        isOpen = false;
        // A reader that has gone, as `head` does, wants no more and no complaint.
        if (error.code !== "EPIPE") lost ??= error;
        if (name === "stdout") readerGone.abort();
      });
    }
    return process[name];
  };
  const write = (text: string): void => void (isOpen !== false && stream().write(text));
  return {
    write,
    lines: (lines: string[]): void => write(lines.map((line) => `${line}\n`).join("")),
    json: (value: unknown, indent?: number): void => write(`${visibleText(JSON.stringify(value, null, indent))}\n`),
    flush: (): Promise<unknown> => new Promise((resolve) => (isOpen ? stream().write("", resolve) : resolve(undefined))),
    get stream(): NodeJS.WriteStream {
      return stream();
    },
    get isTerminal(): boolean {
      return stream().isTTY === true;
    },
    get paint() {
      return paintFor(stream().isTTY === true, process.env);
    },
  };
}

let lost: Error | undefined;
export const readerGone = new AbortController();
export const stdout = outputTo("stdout");
export const stderr = outputTo("stderr");
export type Output = typeof stdout;

/** Waits until all output is with the system. Gives the error if some could not be written, as on a full disk. */
export async function flushOutput(): Promise<Error | undefined> {
  await Promise.all([stdout.flush(), stderr.flush()]);
  return lost;
}
