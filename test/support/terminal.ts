// A real terminal, kept by tmux, in which a test types as a person would.
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { expect, onTestFinished } from "vitest";
import { ODD } from "./project.js";

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;
export const oddLine = (args) => [process.execPath, ODD, ...args].map(quoted).join(" ");

export class Terminal {
  #project;
  #folder;

  /** Runs a line of shell. Once it ends, the screen shows `[exit CODE]`, and `[restored]` if the terminal's modes are as before. */
  constructor(project, line, { columns = 100, rows = 40, env } = {}) {
    this.#project = project;
    this.#folder = fs.mkdtempSync(project.path("tmux-"));
    const variables = Object.entries(project.env({ TERM: "xterm-256color", ...env })).map((pair) => quoted(pair.join("=")));
    const script = [
      `until [ -e ${quoted(this.#path("go"))} ]; do sleep 0.01; done; trap : INT; modes=$(stty -g)`,
      `env -i ${variables.join(" ")} sh -c ${quoted(`echo $$ > ${quoted(this.#path("pid"))}; exec ${line}`)}`,
      'code=$?; [ "$modes" = "$(stty -g)" ] && echo "[restored]"; echo "[exit $code]"; exec cat',
    ];
    fs.writeFileSync(this.#path("script"), script.join("\n"));
    const size = ["-x", String(columns), "-y", String(rows)];
    this.#tmux(
      "-f",
      "/dev/null",
      "new-session",
      "-d",
      ...size,
      `sh ${quoted(this.#path("script"))}`,
      ";",
      "pipe-pane",
      `cat > ${quoted(this.#path("bytes"))}`,
    );
    onTestFinished(() => void spawnSync("tmux", ["-S", this.#path("socket"), "kill-session"]));
    fs.writeFileSync(this.#path("go"), "");
  }

  #path(name) {
    return `${this.#folder}/${name}`;
  }

  #tmux(...args) {
    const options = { cwd: this.#project.folder, env: this.#project.env(), encoding: "utf8", maxBuffer: 1e8 };
    return execFileSync("tmux", ["-u", "-S", this.#path("socket"), ...args], options);
  }

  /** All that can be seen, with what has scrolled away. */
  text = () => this.#tmux("capture-pane", "-p", "-S", "-").trimEnd();
  /** All that was written to the terminal. */
  bytes = () => fs.readFileSync(this.#path("bytes"), "utf8");
  /** Keys by tmux's names, such as `Enter`, `Up` and `C-c`. */
  press = (...keys) => void this.#tmux("send-keys", ...keys);
  type = (text) => this.press("-l", "--", text);
  resize = (columns) => void this.#tmux("resize-window", "-x", String(columns));
  signal = (name) => process.kill(Number(fs.readFileSync(this.#path("pid"), "utf8")), name);

  /** Unless it is `marked`, it comes as from a terminal that does not tell pasting from typing. */
  paste(text, { marked = true } = {}) {
    this.#project.write({ pasted: text });
    this.#tmux("load-buffer", "pasted", ";", "paste-buffer", ...(marked ? ["-p"] : []));
  }

  async shows(pattern) {
    await expect.poll(() => this.text(), { timeout: 30_000, interval: 25 }).toMatch(pattern);
    return this.text();
  }

  /** Waits for the chat's empty prompt, below `after` if that is given. */
  async prompts(after = "") {
    return this.shows(new RegExp(`${after.replace(/[^\w ]/g, "\\$&")}[^]*\\n›$`));
  }

  /** Sends a message, and waits until its answer is in. */
  say(message, answer) {
    this.type(`${message}\r`);
    return this.prompts(answer);
  }

  /** Waits for the end, and asserts that the terminal is as it was found. */
  async exits(code) {
    const text = await this.shows(/\[exit \d+\]/);
    expect(text).toContain(`[restored]\n[exit ${code}]`);
    await expect.poll(this.bytes).toContain("[exit");
    expect(this.bytes().split("[?2004h").length).toBe(this.bytes().split("[?2004l").length);
    return text;
  }
}
