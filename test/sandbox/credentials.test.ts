import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import net from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import zlib from "node:zlib";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { readUserAuthorities } from "../../src/sandbox/certificates.js";
import { insertCredentials } from "../../src/sandbox/credentials/headers.js";
import { createMaskStream, listForms, maskText } from "../../src/sandbox/credentials/mask.js";
import { Sandbox } from "../../src/sandbox/sandbox.js";
import { bareSpec } from "../../src/sandbox/spec.js";
import { startHost, TOKEN } from "../support/https-host.js";
import { listen } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";

const MASK = "*".repeat(TOKEN.length);
const CURL = 'curl -sS -H "Authorization: Bearer $API_TOKEN"';

/** A sandbox whose API_TOKEN is for api.test and the host's port on loopback. `sh` gives all that a command printed, unredacted. */
async function setUp(handle = undefined, { isTrusted = true, hosts = [] } = {}) {
  const project = new Project();
  const host = await startHost(project, handle);
  const env = project.env(host.env);
  const granted = ["api.test", `localhost:${host.port}`, ...hosts];
  const spec = {
    ...bareSpec(project.path("root"), "required"),
    network: [...granted, "other.test"],
    credentials: [{ name: "API_TOKEN", hosts: granted, value: TOKEN }],
  };
  const authorities = isTrusted ? readUserAuthorities(env) : [];
  const sandbox = new Sandbox(spec, {
    env,
    home: project.path("home"),
    locksFolder: project.path("state/claims"),
    authorities,
  });
  onTestFinished(() => sandbox.close());
  async function sh(run) {
    const { stdout, stderr, hints } = await sandbox.run({ run, timeoutMs: 60_000 }, new AbortController().signal);
    return [stdout.head, stderr.head, ...hints].join("");
  }
  return { project, sh, ...host };
}

describe.skipIf(!has.bubblewrap || !has.curl)("the proxy", () => {
  test("puts the value into authentication headers only, and masks it in the response", async () => {
    const { sh, seen } = await setUp();
    const headers = ["X-Api-Key", "Private-Token", "User-Agent", "X-Amz-Meta-Token"].map((name) => `-H "${name}: $API_TOKEN"`);
    const echoed = JSON.parse(await sh(`${CURL} ${headers.join(" ")} "https://api.test/?t=$API_TOKEN"`));
    const placeholder = await sh('printf %s "$API_TOKEN"');
    expect(seen[0]).toMatchObject({ authorization: `Bearer ${TOKEN}`, "x-api-key": TOKEN, "private-token": TOKEN });
    expect(seen[0]).toMatchObject({ url: `/?t=${placeholder}`, "user-agent": placeholder, "x-amz-meta-token": placeholder });
    expect(echoed).toMatchObject({ authorization: `Bearer ${MASK}`, "x-api-key": MASK });
    // The sandbox shows the packages on PATH. In a clone under /tmp they would be searched, and one has a sample key.
    const search = `grep -rlE --exclude-dir=node_modules '${TOKEN.replace("-", "[-]")}|PRIVATE[ ]KEY'`;
    expect(await sh(`${search} ~ /tmp /run/odd/io /proc/[0-9]*/environ`)).toBe("");
  });

  test("handles Basic, with the value as the password or as the user", async () => {
    const { sh, getLogins } = await setUp();
    const echoed = await sh('curl -sS -u "bot:$API_TOKEN" https://api.test/; curl -sS -u "$API_TOKEN:" https://api.test/');
    expect(getLogins()).toEqual([`Basic ${btoa(`bot:${TOKEN}`)}`, `Basic ${btoa(`${TOKEN}:`)}`]);
    expect(echoed.match(/"Basic \*+"/g)).toHaveLength(2);
  });

  test("gives nothing to another host, after a redirect either, nor over plain HTTP or under another Host", async () => {
    const { sh, seen } = await setUp((request, response) => {
      const to = new URL(request.url, "https://api.test").searchParams.get("to");
      response.writeHead(to ? 302 : 200, to ? { location: to } : {}).end();
    });
    for (const to of ["https://api.test/", "https://other.test/", "http://api.test/"])
      expect(await sh(`${CURL} --location-trusted "https://api.test/?to=${to}"`)).toBe("");
    expect(seen.map(({ authorization }) => authorization.includes(TOKEN))).toEqual([true, true, true, false, true, false]);
    expect(await sh(`${CURL} -H "Host: other.test" https://api.test/`)).toContain("names another host");
    expect(seen).toHaveLength(6);
  });

  test("ends TLS for the credential's hosts alone", async () => {
    const { sh } = await setUp();
    const findIssuer = (host) => sh(`curl -sv https://${host}/ 2>&1 | grep issuer:`);
    expect(await findIssuer("api.test")).toContain("odd sandbox authority");
    expect(await findIssuer("other.test")).toContain("CN=host");
  });

  test("sends nothing to a host whose certificate it does not trust, even with curl -k", async () => {
    const { sh, seen } = await setUp(undefined, { isTrusted: false });
    expect(await sh(`${CURL} -k https://api.test/`)).toMatch(/api\.test could not be reached: self.signed certificate/);
    expect(seen).toEqual([]);
  });

  test("keeps connections alive on both sides, under any name of loopback", async () => {
    const { sh, getLogins, server, port } = await setUp((_request, response) => response.end());
    let connections = 0;
    server.on("secureConnection", () => connections++);
    expect(await sh(`${CURL} -w '%{num_connects}' 'https://localhost:${port}/[1-3]'`)).toBe("100");
    expect(connections).toBe(1);
    await sh(`${CURL} https://127.0.0.1:${port}/`);
    expect(getLogins()).toEqual(Array(4).fill(`Bearer ${TOKEN}`));
  });

  test("masks compressed bodies, headers and the status line, and refuses what it cannot decompress", async () => {
    const compress = { gzip: zlib.gzipSync, deflate: zlib.deflateSync, br: zlib.brotliCompressSync, zstd: Buffer.from };
    const { sh } = await setUp((request, response) => {
      const coding = request.url.slice(1);
      const body = compress[coding](`<${TOKEN}>`);
      response.writeHead(200, TOKEN, { "content-encoding": coding, "content-length": body.length, "x-seen": TOKEN }).end(body);
    });
    for (const coding of ["gzip", "deflate", "br"]) {
      const printed = await sh(`${CURL} -i --compressed https://api.test/${coding}`);
      for (const part of ["200 OK", `x-seen: ${MASK}`, `<${MASK}>`]) expect(printed).toContain(part);
    }
    expect(await sh(`${CURL} -I -o /dev/null -w '%{http_code} %{exitcode}' https://api.test/gzip`)).toBe("200 0");
    expect(await sh(`${CURL} https://api.test/zstd`)).toMatch(/^api.test could not be reached: its response is compressed/);
  });

  test("streams a response as it comes, and masks a value that is split between chunks", async () => {
    const responses = [];
    const { sh } = await setUp((request, response) => {
      responses.push(response);
      if (request.url === "/") response.write(`first\n${TOKEN.slice(0, 9)}`);
      else for (const each of responses) each.end(each === response ? "" : `${TOKEN.slice(9)}\n`);
    });
    expect(await sh(`${CURL} -N https://api.test/ | { read line; echo $line; curl -sS https://api.test/rest; cat; }`)).toBe(
      `first\n${MASK}\n`,
    );
  });

  test("passes on a large upload, and frames a chunked body whatever the method", async () => {
    const { sh, project } = await setUp(async (request, response) => {
      response.end(
        createHash("sha256")
          .update(await buffer(request))
          .digest("hex"),
      );
    });
    await sh("head -c 20000000 /dev/urandom > big");
    const hash = createHash("sha256")
      .update(fs.readFileSync(project.path("root/big")))
      .digest("hex");
    expect(await sh(`${CURL} -T big https://api.test/`)).toBe(hash);
    expect(await sh(`${CURL} -X DELETE -T - https://api.test/ < big`)).toBe(hash);
  });

  test("lets another protocol reach the same host unchanged", async () => {
    const port = await listen(
      net.createServer((socket) => socket.once("data", () => socket.end("HTTP/1.0 200 OK\r\n\r\nplain"))),
    );
    const { sh } = await setUp(undefined, { hosts: [`localhost:${port}`] });
    expect(await sh(`curl -sS http://localhost:${port}/`)).toBe("plain");
  });

  test("git clones and pushes", async () => {
    const { sh, project } = await setUp((request, response) => {
      if (request.headers.authorization !== `Basic ${btoa(`x-access-token:${TOKEN}`)}`)
        return response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
      serveGit(project, request, response);
    });
    project.sh("git init -q --bare -b main served.git");
    const printed = await sh(`git clone -q "https://x-access-token:$API_TOKEN@api.test/served.git" copy && cd copy &&
      head -c 3000000 /dev/urandom > file && git add file && git -c user.name=a -c user.email=a@a.test commit -qm Pushed &&
      git push -q origin HEAD:main && git clone -q "$(git remote get-url origin)" ../again && cmp file ../again/file && echo same`);
    expect(printed).toMatch(/^same\n/);
    expect(project.sh("git -C served.git log --format=%s")).toBe("Pushed\n");
  });

  test("npm installs from a private registry", async () => {
    const { sh, project, getLogins } = await setUp((request, response) => {
      const versions = { "1.0.0": { name: "@acme/tool", version: "1.0.0", dist: { tarball: "https://api.test/tool.tgz" } } };
      if (request.url === "/tool.tgz") response.end(fs.readFileSync(project.path("tool.tgz")));
      else response.end(JSON.stringify({ name: "@acme/tool", "dist-tags": { latest: "1.0.0" }, versions }));
    });
    project.write({ "package/package.json": '{"name":"@acme/tool","version":"1.0.0"}', "root/package.json": "{}" });
    project.write({ "root/.npmrc": "registry=https://api.test/\n//api.test/:_authToken=${API_TOKEN}\nupdate-notifier=false\n" });
    project.sh("tar czf tool.tgz package");
    expect(await sh("npm install --no-audit --no-fund @acme/tool")).toContain("added 1 package");
    expect(new Set(getLogins())).toEqual(new Set([`Bearer ${TOKEN}`]));
  });

  test("Python verifies the certificate, with the strict checks of 3.13", async () => {
    const { sh, project, getLogins } = await setUp();
    project.write({
      "root/get.py": `import os, ssl, urllib.request as r
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(r.Request("https://api.test/", headers={"Authorization": "token " + os.environ["API_TOKEN"]}), context=context).status)`,
    });
    expect(await sh("python3 get.py")).toBe("200\n");
    expect(getLogins()).toEqual([`token ${TOKEN}`]);
  });
});

/** Git's own server, as a CGI program. */
async function serveGit(project, request, response) {
  const [PATH_INFO, QUERY_STRING = ""] = request.url.split("?");
  const { "content-type": CONTENT_TYPE, "content-encoding": HTTP_CONTENT_ENCODING } = request.headers;
  const fixed = { GIT_PROJECT_ROOT: project.folder, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "bot" };
  const env = project.env({
    ...fixed,
    PATH_INFO,
    QUERY_STRING,
    CONTENT_TYPE,
    HTTP_CONTENT_ENCODING,
    REQUEST_METHOD: request.method,
  });
  const git = spawn("git", ["http-backend"], { env });
  request.pipe(git.stdin.on("error", () => {}));
  const output = await buffer(git.stdout);
  const end = output.indexOf("\r\n\r\n");
  const headers = output.toString("latin1", 0, end).split("\r\n");
  response
    .writeHead(
      200,
      headers.flatMap((line) => line.split(": ")),
    )
    .end(output.subarray(end + 4));
}

test("masking does not depend on where a stream is cut", async () => {
  const text = (minLength) => fc.string({ unit: fc.constantFrom("a", "b"), minLength, maxLength: 5 });
  const property = fc.asyncProperty(
    fc.array(text(1), { minLength: 1, maxLength: 3 }),
    fc.array(text(1)),
    async (secrets, chunks) => {
      const forms = secrets.map((secret) => Buffer.from(secret));
      const masked = String(await buffer(Readable.from(chunks).pipe(createMaskStream(forms))));
      expect(masked).toBe(maskText(chunks.join(""), forms));
      for (const secret of secrets) expect(masked).not.toContain(secret);
    },
  );
  await fc.assert(property, { seed: 19 });
});

test("the Basic form of an earlier request is masked, whatever its user name", () => {
  for (const user of ["", "a", "ab", "abc"]) expect(maskText(btoa(`${user}:${TOKEN}`), listForms(TOKEN))).toMatch(/\*{36}/);
});

test("a value is inserted as it is, with $ and non-ASCII letters", () => {
  const { headers } = insertCredentials({ authorization: `Basic ${btoa("u:P")}` }, [{ placeholder: "P", value: "$&é" }]);
  expect(Buffer.from(headers.authorization.slice(6), "base64").toString()).toBe("u:$&é");
});
