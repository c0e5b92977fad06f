// What odd and its supervisor say to each other: one JSON object a line, over the supervisor's standard input and output.
import type { Readable } from "node:stream";
import type { Ends } from "../../core/ends.js";

/** The socket of odd's proxy, and the ports of the host's loopback to offer through it. */
export interface Relay {
  socket: string;
  ports: number[];
}

export interface Process {
  argv: string[];
  /** This is the script for a bash that runs `AWAIT_SCRIPT`. */
  script?: string;
  cwd: string;
  env: Record<string, string>;
  /** Each request names the relay, so that a newly allowed host needs no restart, which would end the background processes. */
  relay?: Relay;
}

export interface Run extends Process {
  stdin?: string;
  timeoutMs: number;
  /** How much to keep of the end of each output, where the usual amount is too little. */
  tailBytes?: number;
  /** If this is set, `text` events carry the last `WATCHED_BYTES` of both outputs while the command runs. */
  isWatched?: boolean;
}

export type StartRequest =
  | ({ op: "run" } & Run)
  /** This starts a long-running process, such as an MCP server. */
  | ({ op: "open" } & Process)
  /**
   * This starts a command that nobody waits for. Both outputs go to the file `log` in `$ODD_OUTPUT`. Its one `text` event
   * carries its process id, and its exit has the end of the log.
   */
  | ({ op: "background"; log: string } & Process);

export type ControlRequest = { op: "write"; text: string } | { op: "kill" };
export type SupervisorRequest = { id: number } & (StartRequest | ControlRequest);

export interface Output extends Ends {
  /** The name of the file in `$ODD_OUTPUT` that holds a long output. */
  file?: string;
}

export interface Exit {
  /** The exit code. For a process that was killed it is 128 plus the signal's number, as in a shell. */
  code: number;
  timedOut: boolean;
  /** Whether any process that a command started was still running at this time. */
  hasBackground?: boolean;
  stdout: Output;
  stderr: Output;
}

export type SupervisorEvent = { id: number } & ({ text: string } | { exit: Exit });

export const READY = "ready";
export const SCRIPT_FD = 3;
/**
 * Lets a bash be started before its script is known. A script that does not end in a NUL is not whole, and is not run.
 * The folder may have been replaced during the wait, hence the `cd`.
 */
export const AWAIT_SCRIPT = [
  `IFS= read -r -d '' BASH_EXECUTION_STRING <&${SCRIPT_FD} && cd . || exit`,
  `exec ${SCRIPT_FD}<&-`,
  "unset OLDPWD",
  "SECONDS=0",
  'eval -- "$BASH_EXECUTION_STRING"',
].join("; ");
/** Output longer than this may be cut in a result, so it is saved. */
export const SAVED_FROM_BYTES = 12_000;

export const WATCHED_BYTES = 16_000;

export function onLines(stream: Readable, listener: (line: string) => void): void {
  let rest = "";
  stream.setEncoding("utf8").on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) listener(line);
  });
}
