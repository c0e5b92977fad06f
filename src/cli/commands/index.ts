import type { CommandSpec } from "../command-line.js";

const ISOLATION = { "--isolation <mode>": "required, auto or none, in place of the file's (or ODD_ISOLATION)" };
const ENV_FILE = { "--env-file <file>": "Read variables from this file, not from .env" };
const POLICY = { "--policy <file>": "Refuse an agent that asks for more than this policy allows. ODD_POLICY holds too" };
const YES = { "-y, --yes": "Allow the calls that ask rules would ask a person about" };

const INPUT = { "--input <name=value>": "Give an input; name=@FILE reads a file. It may be repeated" };
const ATTACH = { "--attach <file>": "Send an image, a PDF or a text file with the message. It may be repeated" };
const QUIET = { "-q, --quiet": "Show no progress; warnings and errors still show" };
const CONCURRENCY = { "--concurrency <n>": "Run this many rows at a time (default 4)" };

const OVERRIDES = {
  "--root <folder>": "Work in this folder, in place of sandbox.root",
  "--provider <name>": "Call this provider, without the file's endpoint, headers and key variable",
  "--model <id>": "Call this model",
  ...ISOLATION,
  ...ENV_FILE,
  ...POLICY,
};

const SINCE = { "--since <duration>": "Only the last 12h, 7d or the like" };
const UNATTENDED = { "--unattended <mode>": "With nobody to ask: refuse the call, or wait for odd approve" };
const PATCH = { "--patch <file>": "Work on a copy of the root, and write the changes to this file" };
const RUN_FLAGS = {
  ...INPUT,
  ...PATCH,
  ...OVERRIDES,
  "--format <format>": "text, json or jsonl",
  ...YES,
  ...UNATTENDED,
  ...QUIET,
};
const RESUME_FLAGS = { ...RUN_FLAGS, "--agent <file>": "Read the agent from this file, if it has moved" };
const DECISION_FLAGS = {
  "--only <request>": "Answer only this request. It may be repeated",
  "--by <name>": "Record this name, in place of the system's user",
  ...RESUME_FLAGS,
};

export const COMMANDS: CommandSpec[] = [
  {
    usage: "run <file> [...task]",
    group: "run",
    description: "Run one task. With no task and a terminal, open a chat",
    flags: { ...ATTACH, ...RUN_FLAGS },
    examples: ['odd run agents/coder.yaml "Make the tests pass."', 'git diff | odd run agents/reviewer.yaml "Review:" -'],
    load: async () => (await import("./run.js")).runCommand,
  },
  {
    usage: "validate [...paths]",
    group: "check",
    description: "Check agent, test and evaluation files (default agents/), with no key and no network",
    flags: { "--strict": "Fail on warnings too", "--format <format>": "pretty, json, github or sarif", ...POLICY },
    examples: ["odd validate --strict agents/"],
    load: async () => (await import("./validate.js")).validateCommand,
  },
  {
    usage: "test [...paths]",
    group: "check",
    description: "Run *.test.yaml (default agents/) against scripted or recorded replies",
    flags: {
      "--record": "Run the tests that have no replies against the provider, and store its replies",
      "--live": "Run against the provider, and store nothing",
      "--filter <text>": "Run only the tests whose name contains this",
      "--format <format>": "text, junit or json",
      "--verbose": "Show each run as it goes",
      ...ISOLATION,
      ...ENV_FILE,
      ...YES,
      ...POLICY,
    },
    examples: ["odd test", 'odd test agents/coder.test.yaml --record --filter "fixes the sum"'],
    load: async () => (await import("./test.js")).testCommand,
  },
  {
    usage: "eval [...paths]",
    group: "check",
    description: "Score the agents of *.eval.yaml (default agents/) against the provider, and compare versions",
    flags: {
      "--base <revision>": "Also run the agent as it was at the merge base with this revision",
      "--model <id>": "Also run the agent with this model. It may be repeated",
      "--variant <file>": "Also run this agent file. It may be repeated",
      "--repeat <n>": "Make this many attempts at each case",
      "--limit <n>": "Run only the first cases",
      "--concurrency <n>": "Run this many attempts at a time (default 4)",
      "--max-cost <usd>": "Stop when this much has been spent",
      "--out <folder>": "Save attempts here. Those that it holds are not made again",
      "--html <file>": "Also write the results as one self-contained page",
      "--format <format>": "text, json or markdown",
      ...ISOLATION,
      ...ENV_FILE,
      ...YES,
      ...QUIET,
      ...POLICY,
    },
    examples: [
      "odd eval --base main --format markdown",
      "odd eval agents/triage.eval.yaml --model claude-haiku-4-5 --html eval.html",
    ],
    load: async () => (await import("./eval.js")).evalCommand,
  },
  {
    usage: "diff [...paths]",
    group: "check",
    description: "Say what an agent may now do that it could not before",
    flags: {
      "--base <revision>": "Compare the work tree (default agents/) with its merge base with this revision",
      "--check": "Exit 1 if anything widens",
      "--format <format>": "text, json or markdown",
      ...POLICY,
    },
    examples: ["odd diff --base main --check", "odd diff old.yaml new.yaml"],
    load: async () => (await import("./diff.js")).diffCommand,
  },
  {
    usage: "explain <file>",
    group: "check",
    description: "Show the resolved agent: model, prompt, tools, sandbox and limits",
    flags: { "--format <format>": "text, json for the resolved file, or mermaid for a workflow's steps", ...POLICY },
    examples: ["odd explain agents/coder.yaml"],
    load: async () => (await import("./explain.js")).explainCommand,
  },
  {
    usage: "resume <id> [...message]",
    group: "run",
    description: "Continue a run (an id, or last), or add a message to a finished one",
    flags: { ...ATTACH, ...RESUME_FLAGS },
    examples: ["odd resume last", 'odd resume last "Now add a test for it."'],
    load: async () => (await import("./resume.js")).resumeCommand,
  },
  {
    usage: "approve <id>",
    group: "run",
    description: "Allow what a run (an id, or last) is waiting for, and continue it",
    flags: DECISION_FLAGS,
    examples: ["odd approve last", "odd approve last --only request-2 --by release-desk"],
    load: async () => (await import("./decide.js")).approveCommand,
  },
  {
    usage: "deny <id>",
    group: "run",
    description: "Refuse what a run (an id, or last) is waiting for, and continue it",
    flags: { "--reason <text>": "Tell the model why", ...DECISION_FLAGS },
    examples: ['odd deny last --reason "Push to a branch, not to main."'],
    load: async () => (await import("./decide.js")).denyCommand,
  },
  {
    usage: "undo <id>",
    group: "run",
    description: "Take back the file changes of the latest message of a run (an id, or last) that keeps checkpoints",
    flags: { "--force": "Also put back files that have changed since" },
    examples: ["odd undo last"],
    load: async () => (await import("./undo.js")).undoCommand,
  },
  {
    usage: "runs",
    group: "history",
    description: "List the runs, newest first",
    flags: {
      ...SINCE,
      "--agent <name>": "Only the runs of this agent",
      "--status <status>": "Only the runs with this status, such as waiting or failed",
      "--format <format>": "text or json",
    },
    examples: ["odd runs --format json"],
    load: async () => (await import("./runs.js")).runsCommand,
  },
  {
    usage: "cost",
    group: "history",
    description: "Sum what the stored runs have cost",
    flags: { ...SINCE, "--by <key>": "agent (the default), model or day", "--format <format>": "text or json" },
    examples: ["odd cost --since 7d --by model"],
    load: async () => (await import("./cost.js")).costCommand,
  },
  {
    usage: "prune",
    group: "history",
    description: "Remove old runs with their copies and checkpoints, but none that is running or waiting",
    flags: { "--older-than <duration>": "Runs that were last written before then", "--dry-run": "List them, and remove nothing" },
    examples: ["odd prune --older-than 30d"],
    load: async () => (await import("./prune.js")).pruneCommand,
  },
  {
    usage: "show <id>",
    group: "history",
    description: "Print a run (an id, or last)",
    flags: { "--html <file>": "Write it as one self-contained page" },
    examples: ["odd show last", "odd show last --html run.html"],
    load: async () => (await import("./show.js")).showCommand,
  },
  {
    usage: "batch <file> <rows>",
    group: "run",
    description: "Run the agent once for each row of a JSONL or CSV file",
    flags: {
      "--out <file>": "Write the results here, as JSONL. Rows that are done in it are not run again",
      ...CONCURRENCY,
      "--map <input=column>": "Take an input, the task or the id from this column. It may be repeated",
      "--limit <n>": "Run only the first rows",
      "--max-cost <usd>": "Stop when this much has been spent",
      "--restart": "Drop the results so far, and run every row",
      "--redis <url>": "Put the rows on a queue, for odd worker to run",
      ...INPUT,
      ...OVERRIDES,
      ...YES,
      ...QUIET,
    },
    examples: ["odd batch agents/triage.yaml tickets.csv --out results.jsonl --limit 10"],
    load: async () => (await import("./batch.js")).batchCommand,
  },
  {
    usage: "worker <file>",
    group: "run",
    description: "Run the rows that odd batch --redis has queued for this agent",
    flags: { "--redis <url>": "The server that holds the queue", ...CONCURRENCY, ...OVERRIDES, ...YES, ...QUIET },
    examples: ["odd worker agents/triage.yaml --redis redis://localhost:6379"],
    load: async () => (await import("./worker.js")).workerCommand,
  },
  {
    usage: "serve <...files>",
    group: "serve",
    description: "Offer each agent as a tool of an MCP server, on standard input and output or over HTTP",
    flags: {
      "--http <address>": "Listen on [HOST:]PORT. Clients must send ODD_SERVE_TOKEN as their Bearer token",
      "--concurrency <n>": "Run this many calls at a time (default 4 with --http)",
      ...OVERRIDES,
      ...YES,
      ...UNATTENDED,
    },
    examples: ["odd serve agents/reviewer.yaml agents/triage.yaml", "odd serve agents/reviewer.yaml --http 8080"],
    load: async () => (await import("./serve.js")).serveCommand,
  },
  {
    usage: "acp <file>",
    group: "serve",
    description: "Be the agent of an editor, over the Agent Client Protocol on standard input and output",
    flags: { ...INPUT, ...OVERRIDES, ...YES },
    examples: ["odd acp agents/coder.yaml"],
    load: async () => (await import("./acp.js")).acpCommand,
  },
  {
    usage: "init [name]",
    group: "start",
    description: "Write a first agent, its test, .env.example and the schemas. It overwrites nothing",
    flags: { "--ci": "Add a GitHub workflow" },
    examples: ["odd init helper --ci"],
    load: async () => (await import("./init.js")).initCommand,
  },
  {
    usage: "doctor",
    group: "start",
    description: "Say whether isolation works here and which keys are set",
    flags: ENV_FILE,
    examples: ["odd doctor"],
    load: async () => (await import("./doctor.js")).doctorCommand,
  },
  {
    usage: "login <file> [server]",
    group: "start",
    description: "Log in to the agent's MCP servers that use OAuth, in a browser",
    flags: { ...ENV_FILE, ...POLICY },
    examples: ["odd login agents/triage.yaml tracker"],
    load: async () => (await import("./login.js")).loginCommand,
  },
  {
    usage: "logout <file> [server]",
    group: "start",
    description: "Forget those logins",
    flags: { ...ENV_FILE, ...POLICY },
    examples: ["odd logout agents/triage.yaml"],
    load: async () => (await import("./login.js")).logoutCommand,
  },
];
