// Real tools, set up as a user has them, in isolated commands.
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { describe, expect, test } from "vitest";
import { splice } from "../../src/net/splice.js";
import { listen } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { ISOLATED, toolsIn } from "../support/toolbox.js";

const IDENTITY = "[user]\nname = Pat\nemail = pat@example.invalid\n";
const onPathFirst = (...folders) => ({ PATH: [...folders, process.env.PATH].join(":") });
const worked = (stdout) => ({ exit_code: 0, stdout });

function repository(config, files = {}) {
  const project = new Project({ "home/.gitconfig": IDENTITY + config, "root/a": "a\n", ...files });
  project.sh("git init -q", "root");
  return project;
}

describe.skipIf(!has.bubblewrap)("git", () => {
  test("commits under the identity in the user's variables, and a hint says how to give one", async () => {
    const project = repository("", { "home/.gitconfig": "" });
    const commit = "git -c user.useConfigOnly=true commit -q --allow-empty -m x && git log --format='%an %ce'";
    expect((await toolsIn(project, ISOLATED).shell(commit)).hint).toMatch(/GIT_AUTHOR_NAME.*sandbox\.env/);
    const env = { GIT_AUTHOR_NAME: "A", GIT_AUTHOR_EMAIL: "a@x.test", GIT_COMMITTER_NAME: "C", GIT_COMMITTER_EMAIL: "c@x.test" };
    expect(await toolsIn(project, ISOLATED, { env }).shell(commit)).toMatchObject(worked("A c@x.test\n"));
  });

  test.each([
    ["core.excludesFile", "[core]\nexcludesFile = ~/ignored\n", "home/ignored"],
    ["its usual place", "", "home/.config/git/ignore"],
  ])("neither adds nor cleans away what the global ignore file in %s names", async (_, config, file) => {
    const project = repository(config, { [file]: "!.env\n.envrc", "root/.envrc": "mine", "root/.env": "secret" });
    expect(await toolsIn(project, ISOLATED).shell("git add -A && git clean -fdq && git ls-files")).toMatchObject(worked("a\n"));
    expect(project.read("root/.envrc")).toBe("mine");
  });

  test("takes no ignore file that the repository's config or a link in the root names", async () => {
    const project = repository("", { "home/private": "private-text" });
    const read = 'cat "$(git config -f ~/.config/git/config core.excludesFile)"';
    project.sh("git config core.excludesFile ~/private", "root");
    expect(await toolsIn(project, ISOLATED).shell(read)).toMatchObject(worked(expect.not.stringContaining("private-text")));
    project.sh("ln -s ~/private root/ignore; git config --global core.excludesFile $PWD/root/ignore");
    const { sandbox, out } = toolsIn(project, ISOLATED);
    expect(await sandbox.start()).toEqual([expect.stringContaining("does not use your global ignore file")]);
    expect(await out(read)).not.toContain("private-text");
    project.sh("git config --global core.excludesFile ~/private; mv home/.gitconfig root; ln -s ../root/.gitconfig home");
    expect(await toolsIn(project, ISOLATED).sandbox.start()).toEqual([expect.stringContaining("home/.gitconfig")]);
  });

  test.skipIf(!has.lfs)("stores a pointer for a file that LFS tracks, and checks the file out again", async () => {
    const project = repository("");
    project.sh("git lfs install --skip-repo; echo '*.psd filter=lfs -text' > .gitattributes", "root");
    const script = "echo picture > b.psd && git add -A && git commit -qm b && rm b.psd && git checkout -q b.psd && cat b.psd";
    const result = await toolsIn(project, { ...ISOLATED, env: { GIT_CONFIG_NOSYSTEM: "1" } }).shell(script);
    expect(result).toEqual({ ...worked("picture\n"), stderr: "" });
    expect(project.sh("git cat-file -p HEAD:b.psd", "root")).toMatch(/^version .*\noid sha256:/);
  });

  test("does not skip another required filter, and gets no command line of the user's", async () => {
    const config = '[filter "my.vault"]\nclean = TOKEN=abc rev\nrequired\n[filter "lfs"]\nclean = TOKEN=abc git-lfs clean\n';
    const { shell, out } = toolsIn(repository(config, { "root/.gitattributes": "a filter=my.vault\n" }), ISOLATED);
    expect(await shell("git add a")).toMatchObject({ exit_code: 128, hint: expect.stringContaining("own config") });
    expect(await out("git config --list")).not.toContain("TOKEN");
  });

  test("runs the user's filter, and fails where it would have to skip one", async () => {
    const config = '[filter "upper"]\nclean = tr a-z A-Z\n[filter "private"]\nclean = vault --token abc\n';
    const files = { "root/.gitattributes": "a filter=upper\nb filter=private\n", "root/b": "" };
    const { shell, out } = toolsIn(repository(config, files), ISOLATED);
    expect(await out("git add a; git show :a")).toBe("A\n");
    expect(await shell("git add b")).toMatchObject({ exit_code: 128, hint: expect.stringContaining("own config") });
    expect(await out("git config --list")).not.toContain("abc");
  });

  test("gets no filter from a file that only the repository includes", async () => {
    const filter = '[filter "x"]\nclean = tr other words\n';
    const project = repository("[include]\npath = own.ini\n", {
      "other.ini": filter,
      "home/own.ini": '[filter "y"]\nclean = cat\n',
    });
    project.sh("git config include.path $PWD/../other.ini", "root");
    expect(await toolsIn(project, ISOLATED).out("grep clean ~/.config/git/config")).toBe('clean = "cat"\n');
  });

  test("in a clone that borrows its objects, shows the lender only if sandbox.read names it, as a hint says", async () => {
    const project = new Project();
    project.sh("git init -q lender; git -C lender commit -qm first --allow-empty; git clone -q --shared lender root");
    const objects = project.path("lender/.git/objects");
    const { out, shell } = toolsIn(project, ISOLATED);
    expect(await out(`ls ${objects}`)).toBe("");
    expect((await shell("git log")).hint).toContain(`objects from ${objects}, `);
    expect(await toolsIn(project, { ...ISOLATED, read: [objects] }).out("git log --format=%s")).toBe("first\n");
  });

  test("keeps the user's line end settings", async () => {
    const project = repository("[core]\nautocrlf = input\n", { "root/a": "a\r\n" });
    expect(await toolsIn(project, ISOLATED).out("git add a; git show :a")).toBe("a\n");
  });

  test("in a package of a monorepo, needs sandbox.read, and cannot commit", async () => {
    const project = repository("", { "root/web/b": "b\n", "root/node_modules/shared/index.js": "console.log('shared')" });
    project.sh("git add a web; git commit -qm First", "root");
    const alone = toolsIn(project, ISOLATED, { root: "root/web" });
    const shown = toolsIn(project, { ...ISOLATED, read: [project.path("root")] }, { root: "root/web" });
    for (const [command, stdout] of [
      ["git log --format=%s", "First\n"],
      ["node -r shared -e ''", "shared\n"],
    ]) {
      expect((await alone.shell(command)).hint).toMatch(new RegExp(`${project.path("root")},.*sandbox\\.read`));
      expect(await shown.shell(command)).toMatchObject(worked(stdout));
    }
    expect((await shown.shell("echo c > b; git commit -am Second")).hint).toContain("sandbox.root");
  });
});

describe.skipIf(!has.bubblewrap)("toolchains", () => {
  test.skipIf(!has.python)("a virtual environment works, or the hint names its interpreter", async () => {
    const project = new Project();
    const python = fs.realpathSync("/usr/bin/python3");
    const create = (folder) =>
      project.sh(
        `mkdir -p ${folder}/bin; cp ${python} ${folder}/bin; ${folder}/bin/python* -m venv --clear --without-pip root/.venv`,
      );
    const script = ".venv/bin/python -c 'import sys; print(sys.prefix)'";
    const prefix = worked(`${project.path("root/.venv")}\n`);
    create("home/.local/share/uv/python/cpython");
    expect(await toolsIn(project, ISOLATED).shell(script)).toMatchObject(prefix);
    for (const [folder, env] of [
      ["pythons", { UV_PYTHON_INSTALL_DIR: project.path("pythons") }],
      ["data/uv/python", { XDG_DATA_HOME: project.path("data") }],
      ["home/.local/share/pdm/python", {}],
    ]) {
      create(`${folder}/cpython`);
      expect(await toolsIn(project, ISOLATED, { env }).shell(script), folder).toMatchObject(prefix);
    }

    create("home/built");
    project.sh("printf '#!%s/.venv/bin/python\\n' $PWD > .venv/bin/tool; chmod +x .venv/bin/tool", "root");
    const { shell } = toolsIn(project, ISOLATED, { env: { PATH: `${project.path("root/.venv/bin")}:/usr/bin` } });
    for (const command of [script, "tool", "python3 -c 'import only_in_venv'"])
      expect((await shell(command)).hint, command).toContain(`add ${project.path("home/built")} to sandbox.read`);
    expect(await toolsIn(project, { ...ISOLATED, read: [project.path("home/built")] }).shell(script)).toMatchObject(prefix);
  });

  test.each(["root/.venv", "home/environment"])(
    "%s keeps an interpreter that it reaches through a linked folder",
    async (venv) => {
      const project = new Project({ "pythons/3.12.9/bin/python": "#!/bin/sh\necho own", "pythons/3.12.9/private": "" });
      project.sh(
        `chmod +x pythons/*/bin/*; ln -s 3.12.9 pythons/3.12; mkdir -p ${venv}/bin; ln -s $PWD/pythons/3.12/bin/python ${venv}/bin`,
      );
      const env = venv.startsWith("root") ? onPathFirst(project.path("pythons/3.12.9/bin")) : { VIRTUAL_ENV: project.path(venv) };
      const script = `${project.path(venv)}/bin/python; ls ${project.path("pythons/3.12")}/`;
      expect(await toolsIn(project, ISOLATED, { env }).out(script)).toBe("own\nbin\n");
    },
  );

  test.each([
    ["RUSTUP_HOME", "sdk"],
    [undefined, "home/.rustup"],
  ])("rustup's toolchains are found with %s in %s, and nothing else there", async (variable, folder) => {
    const project = new Project({ [`${folder}/toolchains/stable/name`]: "stable", [`${folder}/other`]: "no" });
    const env = { RUSTUP_TOOLCHAIN: "stable", ...(variable && { [variable]: project.path(folder) }) };
    const script = "cd $RUSTUP_HOME; cat other toolchains/$RUSTUP_TOOLCHAIN/name; touch toolchains/x && echo written";
    expect(await toolsIn(project, ISOLATED, { env }).out(script)).toBe("stable");
  });

  test("a linked program of an npm package finds the rest of its package", async () => {
    const files = {
      "tools/node_modules/a/bin/a": "#!/bin/sh\ncat ${A%/bin/a}/node_modules/b",
      "tools/node_modules/a/node_modules/b": "b",
    };
    const project = new Project(files);
    project.sh("chmod +x tools/node_modules/a/bin/a; mkdir links; ln -s $PWD/tools/node_modules/a/bin/a links");
    const { out } = toolsIn(project, ISOLATED, { env: onPathFirst(project.path("links")) });
    expect(await out('A=$(readlink "$(command -v a)") a')).toBe("b");
  });

  test("shims see their versions, the chosen one and the default ones", async () => {
    const project = new Project({
      "home/.asdf/shims/tool": "#!/bin/sh\ncat ~/.tool-versions ~/.asdf/installs/$ASDF_TOOL_VERSION",
      "home/.asdf/installs/2": "two",
      "home/.tool-versions": "tool 1\n",
    });
    project.sh("chmod +x home/.asdf/shims/tool");
    const env = { ...onPathFirst(project.path("home/.asdf/shims")), ASDF_TOOL_VERSION: "2" };
    expect(await toolsIn(project, ISOLATED, { env }).out("tool")).toBe("tool 1\ntwo");
  });

  test("a link in a writable place does not decide what is shown", async () => {
    const project = new Project({ "home/private/bin/key": "no", "home/private/toolchains/key": "no", "cache/a": "" });
    project.sh(`mkdir tools; ln -s ~/private/bin/key root/cli; ln -s ../root/cli tools/cli
      ln -s ~/private cache/sdk; ln -s cache/sdk sdk`);
    const sdk = project.path("sdk");
    const env = { ...onPathFirst(project.path("tools"), `${sdk}/bin`), JAVA_HOME: sdk, RUSTUP_HOME: sdk };
    const { out } = toolsIn(project, { ...ISOLATED, write: [project.path("cache")] }, { env });
    expect(await out("cat ~/private/*/key ../sdk/*/key ../tools/cli; echo end")).toBe("end\n");
  });

  test("tar unpacks the files of another owner", async () => {
    const project = new Project({ "x/f": "text" });
    project.sh("tar cf root/x.tar --owner=1234 --group=1234 x");
    expect(await toolsIn(project, ISOLATED).shell("tar xf x.tar && tar cf y.tar x && cat x/f")).toMatchObject(worked("text"));
  });

  test.skipIf(!has.maven)(
    "Maven downloads from a listed host into the user's cache, which then serves offline",
    async () => {
      const pom = (body) => `<project><modelVersion>4.0.0</modelVersion>${body}</project>`;
      const parent = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>";
      const central = "<repositories><repository><id>central</id><url>https://repo.test/</url></repository></repositories>";
      const project = new Project({ "root/pom.xml": pom(`<parent>${parent}</parent><artifactId>a</artifactId>${central}`) });
      const { port } = await startPrivateServer(project, "repo.test", ({ url }, response) =>
        url.endsWith(".pom") ? response.end(pom(`${parent}<packaging>pom</packaging>`)) : response.writeHead(404).end(),
      );
      project.sh(`mkdir -p home/.m2/repository
      keytool -importcert -noprompt -file home/certs/ca.pem -keystore root/trust -storepass public -storetype jks`);
      const cache = { ...ISOLATED, write: [project.path("home/.m2/repository")] };
      const java = { JAVA_TOOL_OPTIONS: "-Djavax.net.ssl.trustStore=trust -XX:TieredStopAtLevel=1" };
      const env = { HTTPS_PROXY: await startTunnelProxy(port) };
      const online = toolsIn(project, { ...cache, network: ["repo.test"], env: java }, { env });
      expect(await online.shell("mvn -B -q validate")).toMatchObject({ exit_code: 0 });
      expect(project.exists("home/.m2/repository/g/parent/1/parent-1.pom")).toBe(true);
      expect(await toolsIn(project, cache).shell("mvn -B -q -o validate")).toMatchObject({ exit_code: 0 });
    },
    60_000,
  );
});

/** A server on loopback that is trusted only through home/certs/ca.pem, beside which lies its key. */
async function startPrivateServer(project, name, onRequest = (_, response) => response.end("trusted")) {
  project.sh(`mkdir home/certs; cd home/certs
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} \\
      -addext subjectAltName=DNS:${name} -keyout key.pem -out ca.pem
    ln -s ca.pem $(openssl x509 -hash -noout -in ca.pem).0; cat key.pem ca.pem > both.pem`);
  const [key, cert] = ["key", "ca"].map((file) => project.read(`home/certs/${file}.pem`));
  return { port: await listen(https.createServer({ key, cert }, onRequest)) };
}

/** The user's own proxy, for which every host is this port. */
async function startTunnelProxy(port) {
  const proxy = http.createServer().on("connect", (_, client) => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(client, net.connect(port, "127.0.0.1"));
  });
  return `http://127.0.0.1:${await listen(proxy)}`;
}

describe.skipIf(!has.bubblewrap || !has.curl || !has.openssl)("a company's certificate authority", () => {
  test.each([
    ["CURL_CA_BUNDLE", "both.pem", "curl -sS $URL"],
    ["SSL_CERT_DIR", "", "node --use-openssl-ca -e 'fetch(process.env.URL).then((r) => r.text()).then(console.log)'"],
    ["NODE_EXTRA_CA_CERTS", "ca.pem", "node -e 'fetch(process.env.URL).then((r) => r.text()).then(console.log)'"],
  ])("is trusted through %s, without the key beside it", async (variable, file, command) => {
    const project = new Project();
    const host = `localhost:${(await startPrivateServer(project, "localhost")).port}`;
    const spec = { ...ISOLATED, network: [host], env: { URL: `https://${host}` } };
    const { out } = toolsIn(project, spec, { env: { [variable]: project.path("home/certs", file) } });
    expect(await out(`${command}; grep -Rl PRIVATE ~ $${variable}`)).toMatch(/^trusted\n?$/);
  });

  test("is not copied through a link in the root, and the hint names the keys", async () => {
    const project = new Project();
    const host = `localhost:${(await startPrivateServer(project, "localhost")).port}`;
    project.sh("ln -s ~/certs/ca.pem root/ca.pem");
    const { shell } = toolsIn(project, { ...ISOLATED, network: [host] }, { env: { PIP_CERT: project.path("root/ca.pem") } });
    const result = await shell(`cat $PIP_CERT 2>/dev/null; curl -sS https://${host}`);
    expect(result).toMatchObject({ stdout: "", hint: expect.stringMatching(/sandbox\.read.*sandbox\.env/) });
  });
});

test("a server outside the sandbox gets the proxy and certificate variables, but no toolchain in the root", async () => {
  const project = new Project();
  const env = { HTTPS_PROXY: "http://proxy.test", SSL_CERT_FILE: "/ca.pem", JAVA_HOME: project.path("root/jdk") };
  const { sandbox } = toolsIn(project, { network: true }, { env });
  let printed = "";
  const run = ["sh", "-c", "echo $HTTPS_PROXY $SSL_CERT_FILE $JAVA_HOME"];
  await new Promise((onExit) => sandbox.open({ run }, { onText: (text) => (printed += text), onExit }));
  expect(printed).toBe("http://proxy.test /ca.pem\n");
});
