/** A process that ends sooner has nothing to gain, and a changed flag makes V8 ignore the code caches of what loads later. */
const DELAY_MS = 200;
/** The newest V8 that is known to have the flag. V8 prints an error for a flag that it lacks. */
const MAX_V8_VERSION = 13;

/**
 * Stops V8 from growing the space for new objects, which takes up to 32 MB. It is for a process that mostly waits, where a small
 * space is no slower. Only odd's own processes may call it, never the library.
 */
export function limitYoungGeneration(): void {
  if (Number.parseInt(process.versions.v8, 10) > MAX_V8_VERSION) return;
  const limit = async (): Promise<void> => {
    const { setFlagsFromString } = await import("node:v8");
    setFlagsFromString("--semi-space-growth-factor=1");
    // The code caches are saved at the exit, and must have the flags of the next start.
    process.prependListener("exit", () => setFlagsFromString("--semi-space-growth-factor=2"));
  };
  setTimeout(limit, DELAY_MS).unref();
}
