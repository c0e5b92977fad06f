import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { processesWith, SECRET, toolsIn } from "../support/toolbox.js";

describe.each(["none", "required"])("with isolation: %s", (isolation) => {
  const each = test.skipIf(isolation === "required" && !has.bubblewrap);

  each("a command starts in the root, under bash, with no input and a clean environment", async () => {
    const project = new Project();
    const { shell, out } = toolsIn(project, { isolation, env: { GIVEN: "yes" } }, { env: { OTHER: "no", TZ: "UTC" } });
    expect(await shell("cd /; [[ a ]] && cat; echo out > /dev/stdout; echo err > /dev/stderr; exit 3")).toEqual({
      exit_code: 3,
      stdout: "out\n",
      stderr: "err\n",
    });
    expect(await out("pwd")).toBe(`${project.path("root")}\n`);
    expect(await out('echo "$GIVEN,$TZ,$OTHER,$OPENAI_API_KEY,$GIT_PAGER"')).toBe("yes,UTC,,,cat\n");
    expect(await shell("kill -9 $$")).toMatchObject({ exit_code: 137 });
  });

  each("a script runs as it was written, whatever it holds and however long it is", async () => {
    const { shell, out } = toolsIn(new Project(), { isolation });
    expect(await out(`wc -c <<'END'\n${"é".repeat(100_000)}\nEND`)).toBe("200001\n");
    expect(await out("  printf '%s|' 'a\\b' \"$0\" $# \\\n \"$IFS\"")).toBe("a\\b|bash|0| \t\n|");
    expect(await shell("-x")).toMatchObject({ exit_code: 127 });
    expect(await shell("true\nno-such-program")).toMatchObject({ stderr: expect.stringContaining("line 2: no-such-program") });
    expect(await out("echo $OLDPWD")).toBe("\n");
    expect(await shell("echo >&3")).toMatchObject({ exit_code: 1 });
    expect(await shell("echo begun\0; echo rest")).toMatchObject({ exit_code: 126, stdout: "" });
  });

  each("the shell that waits for the next command may be killed", async () => {
    const project = new Project();
    const { out } = toolsIn(project, { isolation });
    const spare = '$(grep -lx "PPid:.$PPID" /proc/[0-9]*/status | cut -d/ -f3 | grep -vx $$)';
    await out(
      `(until pid=${spare}; do sleep 0.01; done; kill -9 $pid; while kill -0 $pid; do :; done; touch done) &>/dev/null &`,
    );
    await expect.poll(() => fs.existsSync(project.path("root/done")), { timeout: 10_000 }).toBe(true);
    expect(await out("echo next")).toBe("next\n");
  });

  each("a timeout ends the whole group, keeps the output, and names what raises it", async () => {
    const project = new Project();
    const { call } = toolsIn(project, { isolation });
    const command = `trap '' TERM; echo begun; (exec -a ${project.folder}/child sleep 100) & wait`;
    let result = { stdout: "" };
    // A slow machine may need longer to get as far as the output.
    for (let timeout = 0.2; !result.stdout; timeout *= 3) result = await call("shell", { command, timeout });
    expect(result).toMatchObject({
      stdout: "begun\n",
      timed_out: true,
      hint: expect.stringContaining("the timeout argument"),
    });
    await expect.poll(() => processesWith(`${project.folder}/child`), { timeout: 10_000 }).toEqual([]);
    const hurried = toolsIn(project, { isolation }, { timeoutMs: 100 });
    expect((await hurried.call("shell", { command: "sleep 100", timeout: 500 })).hint).toContain("sandbox.timeout");
  });

  each("what an ended command started has its grace, though the shell dies at once", async () => {
    const project = new Project();
    const { sandbox } = toolsIn(project, { isolation });
    const controller = new AbortController();
    const run = "(trap '' TERM; touch begun; sleep 100); true";
    const ended = sandbox.run({ run, timeoutMs: 60_000 }, controller.signal).catch(() => "ended");
    await expect.poll(() => project.exists("root/begun"), { timeout: 30_000 }).toBe(true);
    // Started first and the shorter by far, so it is due first however slow the machine is.
    const early = sleep(250, "waiting");
    controller.abort();
    expect([await Promise.race([early, ended]), await ended]).toEqual(["waiting", "ended"]);
  });

  each("long output keeps its ends, and a later command can read the rest", async () => {
    const { shell, out } = toolsIn(new Project(), { isolation });
    const { stdout, stderr, truncated, hint } = await shell("seq 500000; echo brief >&2");
    expect(stdout).toMatch(/^1\n2\n[\d\n]+\[… lines \d+-\d+ cut …\][\d\n]+500000\n$/);
    expect([stderr, truncated, stdout.length < 12_100]).toEqual(["brief\n", true, true]);
    expect(await out(`sed -n 250000p ${/"\$ODD_OUTPUT.*?"/.exec(hint)[0]}`)).toBe("250000\n");
  });
});

test("a secret that is printed in two pieces is redacted", async () => {
  const { out } = toolsIn(new Project());
  expect(await out(`printf ${SECRET.slice(0, 9)}; sleep 0.05; printf -- ${SECRET.slice(9)}`)).toBe("[redacted]");
});

test("output that grows when it is decoded says that it was cut", async () => {
  const { shell } = toolsIn(new Project({ "root/a": Buffer.alloc(20_000, 0xff) }));
  expect(await shell("cat a")).toMatchObject({ truncated: true });
});

test("without isolation, .. is refused as a path segment only", async () => {
  const { shell } = toolsIn(new Project());
  for (const text of ["..", "../a", "a/../b", '".."/a', "--dir=..", "-I../a", "$(echo ..)", "a;cd ..;b"]) {
    expect((await shell(`: ${text}`)).error, text).toContain("was not run");
  }
  for (const text of ["a..b", "./...", "{1..3}", "main..", "..main", "a...b", "wait..."]) {
    expect((await shell(`: ${text}`)).exit_code, text).toBe(0);
  }
});

test("commands still work after one has emptied the temporary folder", async () => {
  const project = new Project();
  fs.mkdirSync(project.path("tmp"));
  const { shell, out } = toolsIn(project, {}, { env: { TMPDIR: project.path("tmp") } });
  await shell(`rm -rf ${project.path("tmp")}/*`);
  expect(await out("echo still")).toBe("still\n");
});

test("commands run with a PATH that holds nothing", async () => {
  const project = new Project();
  expect(await toolsIn(project, {}, { env: { PATH: project.path("home") } }).out("echo $0")).toBe("/bin/sh\n");
});

test("a program whose arguments the system refuses is told to use a file", async () => {
  const { sandbox } = toolsIn(new Project());
  const exit = await sandbox.run({ run: ["true", "x".repeat(3e6)], timeoutMs: 30_000 }, new AbortController().signal);
  expect(exit).toMatchObject({ code: 126, stderr: { head: expect.stringContaining("too long") } });
});
