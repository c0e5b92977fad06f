/** The options of git that take the next word as their value. For other programs this is unknown, so both readings count. */
const GIT_VALUE_OPTIONS = /^(-C|-c|--(git-dir|work-tree|namespace|config-env|attr-source|super-prefix|shallow-file))$/;
/** Each spelling is a copy of the command, so only this many are made from each end of the options. */
const MAX_SPELLINGS = 16;

/** `+` as in `cargo +nightly publish`. */
const isOption = (word: string): boolean => /^[-+]./.test(word);

/** The command with more and more of its leading options left out: `git -C . push` gives `git push`. */
export function skipLeadingOptions([program = "", ...args]: string[]): string[][] {
  // A set that grows while it is iterated: the positions at which an option or the subcommand may start.
  const starts = new Set([0]);
  for (const at of starts) {
    const word = args[at] ?? "";
    if (!isOption(word)) continue;
    const takesValue = /(^|\/)git$/.test(program) ? GIT_VALUE_OPTIONS.test(word) : undefined;
    if (takesValue !== true) starts.add(at + 1);
    if (takesValue ?? (word !== "--" && !word.includes("="))) starts.add(at + 2);
  }
  const found = [...starts].filter((at) => at > 0 && at < args.length);
  const kept = found.filter((_, index) => index < MAX_SPELLINGS || index >= found.length - MAX_SPELLINGS);
  return kept.map((at) => [program, ...args.slice(at)]);
}
