// V8 spends memory to make a busy program fast. A run and its supervisor mostly wait, and gain nothing from that.

/** A process that ends sooner has nothing to gain, and a changed flag makes V8 ignore the code caches of what loads later. */
const DELAY_MS = 200;

/** `versions` are those of V8 that are known to have the flag. V8 prints an error for a flag that it lacks. */
const FLAGS = [
  // The space for new objects keeps its size. It would grow to 32 MB.
  { name: "semi-space-growth-factor", value: 1, usual: 2, versions: /^1[1-3]\./ },
  // Only code that runs for long is optimized, such as a decoder. In Node 20 the optimizing compiler takes about 8 MB.
  { name: "interrupt-budget", value: 1_000_000, usual: 67_584, versions: /^11\.3\./ },
  { name: "max-bytecode-size-for-early-opt", value: 0, usual: 81, versions: /^11\.3\./ },
];

/** The flags hold for the whole process, so the library never calls this. */
export function reduceV8Memory(): void {
  const setFlags = async (): Promise<void> => {
    const { setFlagsFromString } = await import("node:v8");
    const flags = FLAGS.filter(({ versions }) => versions.test(process.versions.v8));
    for (const { name, value } of flags) setFlagsFromString(`--${name}=${value}`);
    // The code caches are saved at the exit, and must have the flags of the next start.
    process.prependListener("exit", () => {
      for (const { name, usual } of flags) setFlagsFromString(`--${name}=${usual}`);
    });
  };
  setTimeout(setFlags, DELAY_MS).unref();
}
