// The flags that several commands take, with their help texts.

const ISOLATION = { "--isolation <mode>": "required, auto or none, in place of the file's (or ODD_ISOLATION)" };
export const ENV_FILE = { "--env-file <file>": "Read variables from this file, not from .env" };
export const POLICY = { "--policy <file>": "Refuse an agent that asks for more than this policy allows. ODD_POLICY holds too" };
export const YES = { "-y, --yes": "Allow the calls that ask rules would ask a person about" };

export const INPUT = { "--input <name=value>": "Give an input; name=@FILE reads a file. It may be repeated" };
export const ATTACH = { "--attach <file>": "Send an image, a PDF or a text file with the message. It may be repeated" };
export const QUIET = { "-q, --quiet": "Show no progress; warnings and errors still show" };
export const FORMAT = { "--format <format>": "text or json" };
export const FORCE = { "--force": "Also put back files that have changed since" };
export const BASE_DIR = { "--base-dir <folder>": "A checkout of that base, with its own installed packages" };
export const TAG = { "--tag <name=value>": "Label the run, for odd runs, odd cost and odd cases. It may be repeated" };

export const OVERRIDES = {
  "--root <folder>": "Work in this folder, in place of sandbox.root",
  "--provider <name>": "Call this provider, without the file's endpoint, headers and key variable",
  "--model <id>": "Call this model",
  ...ISOLATION,
  ...ENV_FILE,
  ...POLICY,
  ...TAG,
};

/** `odd test` and `odd eval` try agents out, and take these. */
export const TRIAL = { ...ISOLATION, ...ENV_FILE, ...YES, ...POLICY };
/** `odd batch` and `odd worker` run rows, and take these. */
export const ROWS = { "--concurrency <n>": "Run this many rows at a time (default 4)", ...OVERRIDES, ...YES, ...QUIET };

export const SINCE = { "--since <duration>": "Only the last 12h, 7d or the like" };
export const HOME = { "--home <folder>": "Read the runs in this folder, in place of ODD_HOME. It may be repeated" };
export const RUN_FILTERS = {
  ...SINCE,
  "--agent <name>": "Only the runs of this agent",
  "--status <status>": "Only the runs with this status, such as waiting or failed",
  "--tag <name=value>": "Only the runs with this tag. It may be repeated",
  ...HOME,
};
export const UNATTENDED = { "--unattended <mode>": "With nobody to ask: refuse the call, or wait for odd approve" };
export const NO_SEND = { "--no-send": "Show the actions, and send neither them nor notifications" };
export const RUN = {
  ...INPUT,
  "--patch <file>": "Work on a copy of the root, and write the changes to this file",
  ...OVERRIDES,
  "--format <format>": "text, json or jsonl",
  ...YES,
  ...UNATTENDED,
  ...NO_SEND,
  ...QUIET,
};
export const RESUME = { ...RUN, "--agent <file>": "Read the agent from this file, if it has moved" };
export const DECISION = {
  "--only <request>": "Answer only this request. It may be repeated",
  "--reason <text>": "Say why. A step has it as `reason`, and the model is told that of a denial",
  "--by <name>": "Record this name, in place of the system's user",
  "--no-resume": "Only record the answer; odd resume continues the run",
  ...RESUME,
};
