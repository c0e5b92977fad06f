// A user's folder, made for one test, in which the built `odd` is run.
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { call, startModel } from "./model.js";

export const REPOSITORY = path.resolve(import.meta.dirname, "../..");
export const ODD = process.env.INSTALLED_ODD ?? path.join(REPOSITORY, "dist/odd.cjs");
export const KEY = "test-key-not-a-real-one";

/** `agents/agent.yaml` works in `root/`; `home/` is HOME and `state/` is ODD_HOME. All goes when the test ends. */
export class Project {
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "odd-project-")));

  constructor(files = {}) {
    for (const name of ["root", "home", "agents"]) fs.mkdirSync(this.path(name));
    this.write(files);
    onTestFinished(() => fs.rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 }));
  }

  path = (...parts) => path.join(this.folder, ...parts);
  read = (name) => fs.readFileSync(this.path(name), "utf8");
  exists = (name) => fs.existsSync(this.path(name));
  env = (more = {}) => ({
    PATH: process.env.PATH,
    HOME: this.path("home"),
    ODD_HOME: this.path("state"),
    LANG: "C.UTF-8",
    OPENAI_API_KEY: KEY,
    ANTHROPIC_API_KEY: KEY,
    ...more,
  });

  /** An object is written as YAML. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
      fs.writeFileSync(this.path(name), typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content));
    }
  }

  /** Runs a script as the user would, with a name for git. */
  sh(script, cwd = ".") {
    const identity = ["AUTHOR", "COMMITTER"].flatMap((role) => [
      [`GIT_${role}_NAME`, "test"],
      [`GIT_${role}_EMAIL`, "test@example.invalid"],
    ]);
    return execFileSync("sh", ["-ec", script], {
      cwd: this.path(cwd),
      env: this.env(Object.fromEntries(identity)),
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  /** Starts odd. `output` grows as it runs, and `done` gives `{ code, stdout, stderr, json }`. */
  start(args, { env, cwd = ".", stdin } = {}) {
    const stdio = [stdin === undefined ? "ignore" : "pipe", "pipe", "pipe"];
    const child = spawn(process.execPath, [ODD, ...args], { cwd: this.path(cwd), env: this.env(env), stdio });
    onTestFinished(() => void child.kill("SIGKILL"));
    child.stdin?.on("error", () => {}).end(stdin);
    const output = { stdout: "", stderr: "" };
    for (const name of Object.keys(output)) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    const done = new Promise((resolve) => {
      child.on("close", (code, signal) => resolve({ code: code ?? signal, ...output, json: () => JSON.parse(output.stdout) }));
    });
    return { child, output, done };
  }

  odd = (args, options = {}) => this.start(args, options).done;

  /** Writes `agents/agent.yaml` for a scripted model, and gives that model. Isolation is off unless `agent` asks for it. */
  async agent(script, agent = {}, { api, provider } = {}) {
    const model = await startModel(script);
    const sandbox = { root: "../root", isolation: "none", ...agent.sandbox };
    const defaults = { provider: model.provider(api, provider), model: "scripted", tools: ["shell", "filesystem"] };
    this.write({ "agents/agent.yaml": { ...defaults, ...agent, sandbox } });
    return model;
  }

  /** Runs that agent. Returns what `odd` does, and the model's `requests`. */
  async run(script, agent = {}, { args = ["Do it."], api, provider, ...options } = {}) {
    const { requests } = await this.agent(script, agent, { api, provider });
    return { ...(await this.odd(["run", this.path("agents/agent.yaml"), ...args], options)), requests };
  }

  /** Makes each `[tool, args]` call in a turn of its own, and gives the results as the model got them. */
  async calls(calls, agent = {}, options = {}) {
    const run = await this.run([...calls.map(([name, args]) => call(name, args)), "Done."], agent, options);
    expect(run.code, run.stderr).toBe(0);
    return run.requests.slice(1).map((request) => request.results[0]);
  }

  shell = (commands, agent = {}, options = {}) =>
    this.calls(
      commands.map((command) => ["shell", { command }]),
      agent,
      options,
    );

  /** The newest journal's path within the project. */
  journal = () => `state/runs/${fs.readdirSync(this.path("state/runs")).sort().at(-1)}`;
}
