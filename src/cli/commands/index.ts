import type { CommandSpec } from "../command-line.js";
import * as FLAGS from "./common-flags.js";

/** The key of a command is its usage. */
type Commands = Record<string, Omit<CommandSpec, "usage" | "group">>;

const SET_UP: Commands = {
  "init [name]": {
    description: "Write a first agent, its test, .env.example and the schemas. It overwrites nothing",
    flags: {
      "--ci": "Add a GitHub workflow that checks your agents",
      "--template <name>": "Write a complete job for GitHub: triage, review or nightly",
    },
    examples: ["odd init helper --ci", "odd init triage --template triage"],
    load: async () => (await import("./init.js")).initCommand,
  },
  "import <...paths>": {
    description: "Turn other tools' agent files into odd's. It overwrites nothing, and runs and fetches nothing",
    flags: {
      "--from <format>": "claude-code, copilot, opencode, cagent, goose, gh-aw or mcp-json, if it is not recognised",
      "--out <folder>": "Where to write (default: agents)",
      "--provider <name>": "The provider for sources that name no model that odd can use",
      "--model <id>": "The model for those sources",
      ...FLAGS.FORMAT,
    },
    examples: ["odd import .claude/agents .mcp.json --provider anthropic --model claude-sonnet-5-5"],
    load: async () => (await import("./import.js")).importCommand,
  },
  "doctor [file]": {
    description: "Say whether isolation works here and which keys are set. With --live, try an agent's providers",
    flags: {
      "--live": "Try the agent's models and MCP servers with a few small requests, which cost a few cents",
      ...FLAGS.FORMAT,
      ...FLAGS.INPUT,
      ...FLAGS.OVERRIDES,
    },
    examples: ["odd doctor", "odd doctor agents/coder.yaml --live"],
    load: async () => (await import("./doctor.js")).doctorCommand,
  },
  "login <file> [server]": {
    description: "Log in to the agent's MCP servers that use OAuth, in a browser",
    flags: { ...FLAGS.ENV_FILE, ...FLAGS.POLICY },
    examples: ["odd login agents/triage.yaml tracker"],
    load: async () => (await import("./login.js")).loginCommand,
  },
  "logout <file> [server]": {
    description: "Forget those logins",
    flags: { ...FLAGS.ENV_FILE, ...FLAGS.POLICY },
    examples: ["odd logout agents/triage.yaml"],
    load: async () => (await import("./login.js")).logoutCommand,
  },
};

const RUN: Commands = {
  "run <file> [...task]": {
    description: "Run one task. With no task and a terminal, open a chat",
    flags: { ...FLAGS.ATTACH, ...FLAGS.RUN },
    examples: ['odd run agents/coder.yaml "Make the tests pass."', 'git diff | odd run agents/reviewer.yaml "Review:" -'],
    load: async () => (await import("./run.js")).runCommand,
  },
  "resume <id> [...message]": {
    description: "Continue a run (an id, or last), or add a message to a finished one",
    flags: { ...FLAGS.ATTACH, ...FLAGS.RESUME },
    examples: ["odd resume last", 'odd resume last "Now add a test for it."'],
    load: async () => (await import("./resume.js")).resumeCommand,
  },
  "approve <id>": {
    description: "Allow what a run (an id, or last) is waiting for, and continue it",
    flags: FLAGS.DECISION,
    examples: ["odd approve last", "odd approve last --only request-2 --by release-desk"],
    load: async () => (await import("./approve.js")).approveCommand,
  },
  "deny <id>": {
    description: "Refuse what a run (an id, or last) is waiting for, and continue it",
    flags: FLAGS.DECISION,
    examples: ['odd deny last --reason "Push to a branch, not to main."'],
    load: async () => (await import("./approve.js")).denyCommand,
  },
  "answer <id> <...text>": {
    description: "Answer the question that a run (an id, or last) is waiting for, and continue it",
    flags: FLAGS.DECISION,
    examples: ["odd answer last staging", 'odd answer last --only request-2 "Keep the old name."'],
    load: async () => (await import("./approve.js")).answerCommand,
  },
  "undo <id>": {
    description: "Take back the file changes of the latest message of a run (an id, or last)",
    flags: FLAGS.FORCE,
    examples: ["odd undo last"],
    load: async () => (await import("./undo.js")).undoCommand,
  },
  "redo <id>": {
    description: "Bring back what the latest undo of a run (an id, or last) took back",
    flags: FLAGS.FORCE,
    examples: ["odd redo last"],
    load: async () => (await import("./undo.js")).redoCommand,
  },
  "batch <file> [rows]": {
    description: "Run the agent once for each row of a JSONL or CSV file, or for each of many files",
    flags: {
      "--out <file>": "Write the results here, as JSONL. Rows that are done in it are not run again",
      "--csv <file>": "Also write a table for a spreadsheet",
      "--each <input=glob>": "Make a row for each file that matches, in place of a file of rows",
      "--skip-invalid": "Record a bad row as failed, and run the others",
      "--map <input=column>": "Take an input, the task or the id from this column. It may be repeated",
      "--limit <n>": "Run only the first rows",
      "--max-cost <usd>": "Stop when this much has been spent",
      "--restart": "Drop the results so far, and run every row",
      "--redis <url>": "Put the rows on a queue, for odd worker to run",
      ...FLAGS.INPUT,
      ...FLAGS.NO_SEND,
      ...FLAGS.ROWS,
    },
    examples: [
      "odd batch agents/triage.yaml tickets.csv --out results.jsonl --limit 10",
      'odd batch agents/invoice.yaml --each "scan=inbox/*.pdf" --out results.jsonl --csv results.csv',
    ],
    load: async () => (await import("./batch.js")).batchCommand,
  },
  "worker <file>": {
    description: "Run the rows that odd batch --redis has queued for this agent",
    flags: { "--redis <url>": "The server that holds the queue", ...FLAGS.ROWS },
    examples: ["odd worker agents/triage.yaml --redis redis://localhost:6379"],
    load: async () => (await import("./worker.js")).workerCommand,
  },
};

const CHECK: Commands = {
  "validate [...paths]": {
    description: "Check agent, test and evaluation files (default agents/), with no key and no network",
    flags: { "--strict": "Fail on warnings too", "--format <format>": "pretty, json, github or sarif", ...FLAGS.POLICY },
    examples: ["odd validate --strict agents/"],
    load: async () => (await import("./validate.js")).validateCommand,
  },
  "test [...paths]": {
    description: "Run *.test.yaml (default agents/) against scripted or recorded replies",
    flags: {
      "--record": "Run the tests that have no replies against the provider, and store its replies",
      "--live": "Run against the provider, and store nothing",
      "--filter <text>": "Run only the tests whose name contains this",
      "--format <format>": "text, junit or json",
      "--verbose": "Show each run as it goes",
      "--allow-effects": "Give commands real credentials and secrets, and write to the real sandbox.write paths",
      ...FLAGS.TRIAL,
    },
    examples: ["odd test", 'odd test agents/coder.test.yaml --record --filter "fixes the sum"'],
    load: async () => (await import("./test.js")).testCommand,
  },
  "eval [...paths]": {
    description: "Score the agents of *.eval.yaml (default agents/) against the provider, and compare versions",
    flags: {
      "--base <revision>": "Also run the agent as it was at the merge base with this revision",
      ...FLAGS.BASE_DIR,
      "--model <id>": "Also run the agent with this model. It may be repeated",
      "--variant <file>": "Also run this agent file. It may be repeated",
      "--allow-effects": "Allow credentials, secrets and MCP tools that write, and write to the real sandbox.write paths",
      "--repeat <n>": "Make this many attempts at each case",
      "--limit <n>": "Run only the first cases",
      "--concurrency <n>": "Run this many attempts at a time (default 4)",
      "--max-cost <usd>": "Stop when this much has been spent",
      "--out <folder>": "Save attempts here. Those that it holds are not made again",
      "--html <file>": "Also write the results as one self-contained page",
      "--format <format>": "text, json or markdown",
      ...FLAGS.TRIAL,
      ...FLAGS.QUIET,
      ...FLAGS.TAG,
    },
    examples: [
      "odd eval --base main --format markdown",
      "odd eval agents/triage.eval.yaml --model claude-haiku-4-5 --html eval.html",
    ],
    load: async () => (await import("./eval.js")).evalCommand,
  },
  "diff [...paths]": {
    description: "Say what an agent may now do that it could not before",
    flags: {
      "--base <revision>": "Compare the work tree (default agents/) with its merge base with this revision",
      ...FLAGS.BASE_DIR,
      "--check": "Exit 1 if anything widens",
      "--format <format>": "text, json or markdown",
      ...FLAGS.POLICY,
    },
    examples: ["odd diff --base main --check", "odd diff old.yaml new.yaml"],
    load: async () => (await import("./diff.js")).diffCommand,
  },
  "explain <file>": {
    description: "Show the resolved agent: model, prompt, tools, sandbox and limits",
    flags: { "--format <format>": "text, json for the resolved file, or mermaid for a workflow's steps", ...FLAGS.POLICY },
    examples: ["odd explain agents/coder.yaml"],
    load: async () => (await import("./explain.js")).explainCommand,
  },
};

const HISTORY: Commands = {
  runs: {
    description: "List the runs, newest first",
    flags: { ...FLAGS.RUN_FILTERS, ...FLAGS.FORMAT },
    examples: ["odd runs --format json"],
    load: async () => (await import("./runs.js")).runsCommand,
  },
  cost: {
    description: "Sum what the stored runs have cost",
    flags: {
      ...FLAGS.SINCE,
      "--by <key>": "agent (the default), model, day, project, kind or tag:NAME",
      ...FLAGS.HOME,
      ...FLAGS.FORMAT,
    },
    examples: ["odd cost --since 7d --by model"],
    load: async () => (await import("./cost.js")).costCommand,
  },
  "cases [...ids]": {
    description: "Append a case for an evaluation for each of these runs (an id, or last)",
    flags: {
      "--to <file>": "The JSONL or CSV file of cases. Runs that it has are skipped",
      "--step <id>": "Take the task and inputs of this step's agent",
      "--set <column=value>": "Add this column to each new case. It may be repeated",
      ...FLAGS.RUN_FILTERS,
    },
    examples: [
      "odd cases last --to agents/cases.jsonl --set must_pass=true",
      "odd cases --agent triage --since 7d --to agents/last-week.csv",
    ],
    load: async () => (await import("./cases.js")).casesCommand,
  },
  prune: {
    description: "Remove old runs with their copies and checkpoints, but none that is running or waiting",
    flags: { "--older-than <duration>": "Runs that were last written before then", "--dry-run": "List them, and remove nothing" },
    examples: ["odd prune --older-than 30d"],
    load: async () => (await import("./prune.js")).pruneCommand,
  },
  "show <id>": {
    description: "Print a run (an id, or last)",
    flags: {
      "--html <file>": "Write it as one self-contained page",
      "--format <format>": "text, or json for the result and the events",
    },
    examples: ["odd show last", "odd show last --html run.html"],
    load: async () => (await import("./show.js")).showCommand,
  },
  "ui [...files]": {
    description: "Watch, answer and start the runs of this project in a browser",
    flags: {
      "--no-open": "Only print the link",
      "--concurrency <n>": "Work on this many runs at a time (default 4)",
      ...FLAGS.OVERRIDES,
    },
    examples: ["odd ui", "odd ui agents/reviewer.yaml"],
    load: async () => (await import("./ui.js")).uiCommand,
  },
};

const SERVE: Commands = {
  "serve <...files>": {
    description: "Offer agents as the tools of an MCP server, or through an HTTP API and a web page",
    flags: {
      "--http <address>": "Listen on [HOST:]PORT. MCP clients must send ODD_SERVE_TOKEN as their Bearer token",
      "--api": "Serve the HTTP API and the page, behind ODD_API_TOKEN",
      "--daily-cost <usd>": "Refuse new work once the runs have spent this much in a UTC day",
      "--user-header <name>": "Take the name of who answers a request from this header, which a proxy sets",
      "--concurrency <n>": "Run this many calls at a time (default 4 with --http)",
      ...FLAGS.OVERRIDES,
      ...FLAGS.YES,
      ...FLAGS.UNATTENDED,
    },
    examples: ["odd serve agents/reviewer.yaml agents/triage.yaml", "odd serve agents/reviewer.yaml --http 8080"],
    load: async () => (await import("./serve.js")).serveCommand,
  },
  "acp <file>": {
    description: "Be the agent of an editor, over the Agent Client Protocol on standard input and output",
    flags: { ...FLAGS.INPUT, ...FLAGS.OVERRIDES, ...FLAGS.YES },
    examples: ["odd acp agents/coder.yaml"],
    load: async () => (await import("./acp.js")).acpCommand,
  },
};

const listGroup = (group: string, commands: Commands): CommandSpec[] =>
  Object.entries(commands).map(([usage, command]) => ({ usage, group, ...command }));

export const COMMANDS = [
  ...listGroup("Set up", SET_UP),
  ...listGroup("Run an agent", RUN),
  ...listGroup("Check an agent", CHECK),
  ...listGroup("Look at earlier runs", HISTORY),
  ...listGroup("Offer an agent to other programs", SERVE),
];
