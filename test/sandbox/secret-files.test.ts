import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { ISOLATED, toolsIn } from "../support/toolbox.js";

const DUMMY = "dummy-0123456789";
const pem = (kind) => `-----BEGIN ${kind}-----\n${DUMMY}\n-----END ${kind}-----\n`;
const NAMED = [
  ".netrc",
  ".envrc",
  ".dev.vars",
  "deploy/prod.env",
  "infra/terraform.tfstate.backup",
  ".aws/credentials",
  "id_rsa",
];
const SECRETS = {
  ...Object.fromEntries(NAMED.map((name) => [name, DUMMY])),
  "certs/server.pem": pem("CERTIFICATE") + pem("RSA PRIVATE KEY"),
  deploy_host: pem("OPENSSH PRIVATE KEY"),
  "gcp.json": JSON.stringify({ type: "service_account", private_key: DUMMY }),
};
const ORDINARY = {
  "ca.pem": pem("CERTIFICATE"),
  "example.env": DUMMY,
  "id_rsa.pub": DUMMY,
  "tracked/key.pem": pem("PRIVATE KEY"),
  "inner/key.pem": pem("PRIVATE KEY"),
  "node_modules/x/key.pem": pem("PRIVATE KEY"),
  "env/lib/site-packages/x/test.env": DUMMY,
};
const NPMRC = `registry=https://me:${DUMMY}@r.test/\n//r.test/:_authToken=${DUMMY}\n//s.test/:_authToken=\${TOKEN}\n`;
const SHOWN = "registry=https://r.test/\n//s.test/:_authToken=${TOKEN}\n";

function setUp(files = { ...SECRETS, ...ORDINARY }) {
  const project = new Project(Object.fromEntries(Object.entries(files).map(([name, text]) => [`root/${name}`, text])));
  project.sh("git init -q; if [ -d inner ]; then git add tracked; cd inner; git init -q; git add .; fi", "root");
  return project;
}

test("file tools and search find ordinary files, and no secret one", async () => {
  const { call } = toolsIn(setUp());
  for (const path of Object.keys(SECRETS)) expect((await call("read", { path })).error).toContain(`"!/${path}" to sandbox.hide`);
  const { matches } = await call("search", { pattern: DUMMY });
  expect(matches.map(({ path }) => path).sort()).toEqual(Object.keys(ORDINARY).sort());
});

test("a ! pattern shows a file or a folder again, unless the caller hides it", async () => {
  const project = setUp();
  for (const path of [".netrc", "certs/server.pem"]) {
    const shown = ["!/.netrc", "!certs/"];
    expect((await toolsIn(project, { hide: [shown] }).call("read", { path })).error).toBeUndefined();
    expect((await toolsIn(project, { hide: [[], shown] }).call("read", { path })).error).toContain("hidden");
  }
});

test("the settings of a registry are shown without their credentials, and cannot be overwritten", async () => {
  const { call } = toolsIn(
    setUp({ ".npmrc": NPMRC, ".pypirc": `[pypi]\nusername = me\npassword:\n  ${DUMMY}\nrepository = r\n` }),
  );
  const seen = [
    await call("read", { path: ".npmrc" }),
    await call("read", { path: ".pypirc" }),
    await call("search", { pattern: "." }),
  ];
  expect(JSON.stringify(seen)).toMatch(/registry=https:..r.test.*username = me.*repository = r/);
  expect(JSON.stringify(seen)).not.toContain(DUMMY);
  expect((await call("write", { path: ".npmrc", content: "" })).error).toContain('"!/.npmrc"');
});

test("a secret file is attached only if a ! pattern shows it, and an .npmrc without its credentials", async () => {
  const project = setUp({ ...SECRETS, ".npmrc": NPMRC });
  const attach = (name, hide = []) =>
    project.run(["Done."], { sandbox: { hide } }, { args: ["Go.", "--attach", `root/${name}`] });
  expect(await attach("certs/server.pem")).toMatchObject({ code: 2, stderr: expect.stringContaining('"!server.pem"') });
  expect(JSON.stringify((await attach("certs/server.pem", ["!server.pem"])).requests)).toContain(DUMMY);
  const sent = JSON.stringify((await attach(".npmrc")).requests);
  expect([sent.includes("r.test"), sent.includes(DUMMY)]).toEqual([true, false]);
});

test("a ! pattern also lets a resume attach a secret file", async () => {
  const project = setUp(SECRETS);
  const { requests } = await project.run(["Done.", "Done."], { sandbox: { hide: ["!/certs/server.pem"] } });
  expect((await project.odd(["resume", "last", "--attach", "root/.netrc"])).code).toBe(2);
  expect((await project.odd(["resume", "last", "--attach", "root/certs/server.pem"])).code).toBe(0);
  expect(JSON.stringify(requests.at(-1))).toContain(DUMMY);
});

describe.skipIf(!has.bubblewrap)("git's config", () => {
  const ADD_CREDENTIALS = `git remote add origin https://me:${DUMMY}@r.test/a.git; git remote add other ssh://git@r.test/a.git
    git config http.https://r.test/.extraheader "Authorization: Bearer ${DUMMY}"
    git config url.https://${DUMMY}@r.test/.insteadOf r:; git config credential.helper '!f() { echo password=${DUMMY}; }; f'`;
  const LIST = "git config remote.origin.url; git config remote.other.url; git config --list | grep -c dummy";
  const LISTED = "https://r.test/a.git\nssh://git@r.test/a.git\n0\n";

  test("is shown without its credentials, also in a nested repository, unless a ! pattern shows it", async () => {
    const project = setUp({ a: "" });
    project.sh(`${ADD_CREDENTIALS}; git init -q nested; cd nested; ${ADD_CREDENTIALS}`, "root");
    const { out, call } = toolsIn(project, ISOLATED);
    expect(await out(`git add a; ${LIST}; cd nested; ${LIST}`)).toBe(LISTED + LISTED);
    expect(JSON.stringify(await call("read", { path: "nested/.git/config" }))).toMatch(/^(?!.*dummy).*r\.test/);
    expect(await toolsIn(project, { ...ISOLATED, hide: [["!/.git/config"]] }).out("cat .git/config")).toContain(DUMMY);
  });

  test("is shown without the credentials in a file that it includes", async () => {
    const project = setUp({ "local.ini": `[http]\nextraHeader = Token: ${DUMMY}\n[core]\nabbrev = 9\n` });
    project.sh("git config include.path ../local.ini", "root");
    const { out, call } = toolsIn(project, ISOLATED);
    expect(await out("git config core.abbrev; git config --list | cat - local.ini | grep -c dummy")).toBe("9\n0\n");
    expect((await call("read", { path: "local.ini" })).content).toMatch(/^(?!.*dummy).*abbrev/s);
  });

  test("of a repository that a command makes neither uncovers an .npmrc nor chooses what is redacted", async () => {
    const project = setUp({ ".npmrc": NPMRC });
    const link = "git init -q a; ln -sf ../../.npmrc a/.git/config; git init -q b; git -C b config include.path ../../.npmrc";
    const header = "git init -q c; git -C c config http.extraheader 'Token: ordinary-words-1'";
    const results = await project.shell([`${link}; ${header}`, "cat .npmrc; echo ordinary-words-1"], { sandbox: ISOLATED });
    expect(results[1].stdout).toBe(`${SHOWN}ordinary-words-1\n`);
  });

  test("of a nested repository has its credentials redacted, also without isolation", async () => {
    const project = setUp({});
    project.sh(`git init -q nested; cd nested; ${ADD_CREDENTIALS}`, "root");
    const [{ stdout }] = await project.shell(["cat nested/.git/config"], { sandbox: { isolation: "none" } });
    expect([stdout.includes("[redacted]"), stdout.includes(DUMMY)]).toEqual([true, false]);
  });

  test("of a linked worktree is shown without its credentials, also in a copy", async () => {
    const project = new Project();
    project.sh(`git init -q main; cd main; ${ADD_CREDENTIALS}; git commit -qm a --allow-empty; git worktree add -q ../root`);
    expect(await toolsIn(project, ISOLATED).out(LIST)).toBe(LISTED);
    const script = [call("shell", { command: LIST }), "Done."];
    const { requests } = await project.run(script, { sandbox: { isolation: "none" } }, { args: ["Go.", "--patch", "out.patch"] });
    expect(requests[1].results[0].stdout).toBe(LISTED);
  });
});

test("a file that the run has made stays its own after a resume, and one that the user made meanwhile is hidden", async () => {
  const project = setUp({});
  const read = (path) => call("read", { path });
  const script = [call("shell", { command: "echo own > a.env" }), "Done.", read("a.env"), read("b.env"), "Done."];
  const { requests } = await project.run(script);
  project.write({ "root/b.env": DUMMY });
  await project.odd(["resume", "last", "Read them."]);
  expect(requests.slice(-2).map(({ results }) => JSON.stringify(results.at(-1)))).toEqual([
    expect.stringContaining("own"),
    expect.stringContaining("is hidden"),
  ]);
});

describe.skipIf(!has.bubblewrap)("isolated commands", () => {
  test("read ordinary files, and no secret one", async () => {
    const { out } = toolsIn(setUp(), ISOLATED);
    const found = await out(`grep -rl ${DUMMY} . | cut -c3-`);
    expect(found.trim().split("\n").sort()).toEqual(Object.keys(ORDINARY).sort());
  });

  test("read no key among many files, and no secret that the user adds among many folders", async () => {
    const project = setUp({ "a/b/notes.txt": pem("PRIVATE KEY") });
    project.sh("mkdir $(seq 1100); touch $(seq -f %g.json 200)", "root");
    const { out } = toolsIn(project, ISOLATED);
    expect(await out("cat a/b/notes.txt")).toBe("");
    await sleep(30);
    project.write({ "root/a/b/.netrc": DUMMY });
    expect(await out("cat a/b/.netrc")).toBe("");
  });

  test("read no key that follows a long text, and are not held up by a pipe", async () => {
    const project = setUp({ "chain.pem": "text\n".repeat(5000) + pem("PRIVATE KEY") });
    project.sh("mkfifo pipe.txt; ln -s pipe.txt link.txt", "root");
    expect(await toolsIn(project, ISOLATED).out("cat chain.pem; echo done")).toBe("done\n");
  });

  test("read no secret after a resume that they have moved or added to git, and keep their own", async () => {
    const project = setUp({ ".aws/credentials": DUMMY, ".netrc": DUMMY, "web/.npmrc": NPMRC });
    const add = (name) => `git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),${name}`;
    const change = call("shell", { command: `mv .aws plain; ${add(".netrc")}; ${add("web/.npmrc")}; echo own > own.tfstate` });
    const look = call("shell", { command: "git ls-files; cat plain/credentials .netrc web/.npmrc own.tfstate" });
    const { requests } = await project.run([change, "Done.", look, "Done."], { sandbox: ISOLATED });
    await project.odd(["resume", "last", "Look."]);
    expect(requests.at(-1).results.at(-1).stdout).toBe(`.netrc\nweb/.npmrc\n${SHOWN}own\n`);
  });

  test("see an .npmrc without its credentials, also after they move its folder, and git does not add it", async () => {
    const { out, call, sandbox } = toolsIn(setUp({ "web/.npmrc": NPMRC }), ISOLATED);
    expect(await out("cat web/.npmrc; git add -A; git ls-files; mv web moved")).toBe(SHOWN);
    await sandbox.endProcesses();
    expect(await out("cat moved/.npmrc")).toBe(SHOWN);
    expect(JSON.stringify(await call("read", { path: "moved/.npmrc" }))).not.toContain(DUMMY);
  });

  test("keep the files that the run creates, and lose those that the user adds", async () => {
    const project = setUp({});
    const { out, call } = toolsIn(project, ISOLATED);
    await out("echo one > terraform.tfstate");
    await call("write", { path: "test.env", content: "two\n" });
    await sleep(30);
    project.write({ "root/.netrc": DUMMY });
    expect(await out("cat terraform.tfstate test.env .netrc")).toBe("one\ntwo\n");
  });
});
