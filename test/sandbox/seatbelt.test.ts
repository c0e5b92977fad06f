// The profile is checked as text only: these tests do not hand it to macOS.
import { expect, test } from "vitest";
import { listRegistryVariables, seatbeltProfile } from "../../src/sandbox/backends/seatbelt.js";
import { bareSpec } from "../../src/sandbox/spec.js";
import { Project } from "../support/project.js";

const scratch = { home: "/s/home", tmp: "/s/tmp", io: "/s/io", gitIgnore: "/s/ignore", proxySocket: "/s/proxy.sock" };
const EMPTY = {
  readable: [],
  writable: [],
  readOnlyMounts: [],
  pinned: [],
  hiddenFiles: [],
  hiddenFolders: [],
  redacted: [],
  autoRun: [],
  storeLinks: [],
  gitControls: [],
};

const toLines = (layout, spec = {}) =>
  seatbeltProfile({ ...EMPTY, ...layout }, ["/usr"], {
    spec: { ...bareSpec("/r", "required"), ...spec },
    getNetwork: () => spec?.network ?? false,
    scratch,
  }).split("\n");

test("it denies by default, allows the layout, and ends with what must win", () => {
  const layout = {
    readable: ["/data"],
    writable: ["/r"],
    readOnlyMounts: ["/r/.git/config"],
    pinned: ["/r/.git"],
    hiddenFiles: ["/r/a/.env"],
  };
  const lines = toLines(layout, { alwaysHidden: ["/opt/vars"] });
  expect(lines.slice(0, 2)).toEqual(["(version 1)", "(deny default)"]);
  expect(lines).toContain('(allow file-read* (subpath "/usr") (subpath "/data"))');
  expect(lines).toContain(
    '(allow file-read* file-write* (subpath "/s/home") (subpath "/s/tmp") (subpath "/s/io") (subpath "/r") (subpath "/dev/fd"))',
  );
  expect(lines.slice(-3)).toEqual([
    '(deny file-write* (subpath "/r/.git/config"))',
    '(deny file-read-data file-write* (subpath "/r/a/.env") (subpath "/opt/vars"))',
    '(deny file-write-unlink (literal "/r/.git") (literal "/r") (literal "/r/a"))',
  ]);
});

test("a file with credentials is hidden, and no folder above a guarded file can be renamed", () => {
  const guarded = { readOnlyMounts: ["/r/a/.mcp.json"], autoRun: ["/r/a/.mcp.json"], redacted: [["/r/.npmrc", ""]] };
  expect(toLines({ writable: ["/r"], ...guarded }).slice(-2)).toEqual([
    '(deny file-read-data file-write* (subpath "/r/.npmrc"))',
    '(deny file-write-unlink (literal "/r") (literal "/r/a"))',
  ]);
});

test("a file with credentials is hidden whatever its name, unless git needs it", () => {
  const redacted = ["/r/.git/config", "/r/included.ini", "/r/linked-npmrc"].map((file) => [file, ""]);
  const lines = toLines({ redacted, gitControls: ["/r/included.ini"] });
  expect(lines).toContain('(deny file-read-data file-write* (subpath "/r/linked-npmrc"))');
});

test("npm gets the registries of an .npmrc that it cannot read", () => {
  const project = new Project({ "root/.npmrc": "@a:registry=https://me:dummy@a.test/\n//a.test/:_authToken=dummy\n" });
  expect(listRegistryVariables(project.path("root"))).toEqual({ "npm_config_@a:registry": "https://a.test/" });
});

test("no rule about files is left without a filter, which would be about all of them", () => {
  expect(toLines({}).filter((line) => /^\((allow|deny) file-[^(]*\)$/.test(line))).toEqual([]);
});

test("commands cannot read another process's environment, or write through a read-only descriptor", () => {
  const lines = toLines({});
  expect(lines.filter((line) => line.includes("process-info"))).toEqual([
    "(deny process-info*)",
    "(allow signal process-info* (target same-sandbox))",
  ]);
  expect(lines).toContain("(deny system-fcntl (fcntl-command 80 110))");
  const sysctls = lines.filter((line) => line.includes("sysctl-read"));
  for (const line of sysctls) expect(line).toMatch(/^\(allow sysctl-read( \(sysctl-name(-prefix)? "[^"]+"\))+\)$/);
  const allowed = [...sysctls.join().matchAll(/"([^"]+)"/g)].map(([, name]) => name);
  expect(allowed).toContain("hw.");
  expect(allowed.filter((name) => "kern.procargs2".startsWith(name))).toEqual([]);
});

test("a path stays text", () => {
  expect(toLines({ readOnlyMounts: ['/r/") (allow default) \\'] }).at(-1)).toBe(
    '(deny file-write* (subpath "/r/\\") (allow default) \\\\"))',
  );
});

test("only network: true reaches beyond loopback", () => {
  const remotes = (network) =>
    toLines({}, { network })
      .join()
      .match(/remote ip "[^"]*"/g);
  expect([false, ["a.test"], true].map(remotes)).toEqual([
    ['remote ip "localhost:*"'],
    ['remote ip "localhost:*"'],
    ['remote ip "*:*"'],
  ]);
});

test("commands get only the terminals that they open, and git can read its config", () => {
  const lines = toLines({ redacted: [["/r/.git/config", ""]] });
  expect(lines).toContain("(allow pseudo-tty)");
  expect(lines.filter((line) => line.includes("/dev/ttys"))).toEqual([
    expect.stringMatching(/^\(deny file-read-data /),
    expect.stringMatching(/^\(allow .*require-all .*com\.apple\.sandbox\.pty/),
  ]);
  expect(lines.filter((line) => line.includes(".git/config"))).toEqual([]);
});
