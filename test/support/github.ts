// A scripted GitHub on loopback, with the repository acme/shop. Its git is real. With GITHUB_OPENAPI, it checks each request.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import { Ajv } from "ajv";
import { expect, onTestFinished } from "vitest";
import { listen } from "./model.js";

export const TOKEN = "dummy-github-token-0123456789";
const PAGE_SIZE = 2;
const description = process.env.GITHUB_OPENAPI && JSON.parse(fs.readFileSync(process.env.GITHUB_OPENAPI, "utf8"));

/** Lists the ways in which a request differs from GitHub's OpenAPI description. */
function listViolations({ method, path, query, json }) {
  const fits = (template) =>
    new RegExp(`^${template.replace(/\{\w*(id|number)\}/g, "\\d+").replace(/\{\w+\}/g, "[^/]+")}$`).test(path);
  const operation = Object.entries(description.paths).find(([template]) => fits(template))?.[1][method.toLowerCase()];
  if (!operation) return ["no such operation"];
  const ajv = new Ajv({ strict: false, validateFormats: false, coerceTypes: !json });
  const parameters = (operation.parameters ?? []).filter((each) => each.in === "query").map(({ name, schema }) => [name, schema]);
  const schema = json ? operation.requestBody.content["application/json"].schema : { properties: Object.fromEntries(parameters) };
  const text = JSON.stringify(schema, (key, value) => (key === "nullable" ? undefined : value));
  const keys = new Set();
  JSON.stringify(json ?? query, (key, value) => (/^\d*$/.test(key) || keys.add(key)) && value);
  const unknown = [...keys].filter((key) => !text.includes(`"${key}":`)).map((key) => `unknown key ${key}`);
  return ajv.validate(JSON.parse(text), { ...(json ?? query) }) ? unknown : [ajv.errorsText()];
}

function serveGit(project, incoming, url, input, response) {
  const env = project.env({
    HOME: project.path("server"),
    GIT_PROJECT_ROOT: project.path("server"),
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: incoming.headers["git-protocol"],
    REMOTE_USER: "bot",
    REQUEST_METHOD: incoming.method,
    PATH_INFO: url.pathname,
    QUERY_STRING: url.search.slice(1),
    CONTENT_TYPE: incoming.headers["content-type"],
    HTTP_CONTENT_ENCODING: incoming.headers["content-encoding"],
  });
  const { stdout } = spawnSync("git", ["http-backend"], { env, input });
  const end = stdout.indexOf("\r\n\r\n");
  response.writeHead(200, { "content-type": /content-type: (.*)/i.exec(stdout.toString("utf8", 0, end))?.[1] ?? "text/plain" });
  response.end(stdout.subarray(end + 4));
}

/**
 * Returns the server's `env`, the requests that it has `seen`, and its lists, which a test may fill. Its `intercept` may answer
 * a request with `[status, json, headers]`, or with "drop", after which the request takes effect and gets no response.
 */
export async function startGitHub(project, { login = "bot" } = {}) {
  const hub = { seen: [], comments: [], issues: [], pulls: [], reviews: [], files: [], labels: [], intercept: () => undefined };
  const violations = [];
  let nextId = 100;

  function answer({ method, path, query, json }) {
    if (path === "/user")
      return login.endsWith("[bot]") ? [403, { message: "Resource not accessible by integration" }] : [200, { login }];
    if (path === "/graphql") return [200, { data: { viewer: { login } } }];
    if (path === "/repos/acme/shop") return [200, { default_branch: "trunk" }];
    const [, kind, id] = /^\/repos\/acme\/shop.*\/([a-z]+)(?:\/(\d+))?$/.exec(path) ?? [];
    const list = hub[kind];
    if (!list) return [404, { message: "Not Found" }];
    if (method === "GET") {
      const all = list.filter(({ state }) => query.state !== "open" || state === "open");
      const page = Number(query.page ?? 1);
      const next = new URLSearchParams({ ...query, page: page + 1 });
      const link = all.length > page * PAGE_SIZE ? { link: `<${hub.url}/repositories/1/${kind}?${next}>; rel="next"` } : {};
      return [200, all.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), link];
    }
    if (json.body?.length > 65_536) return [422, { message: "Body is too long (maximum is 65536 characters)" }];
    if (kind === "labels") return hub.labels.push(...json.labels) && [200, hub.labels.map((name) => ({ name }))];
    if (method === "PATCH")
      return [
        200,
        Object.assign(
          list.find((post) => post.id === Number(id)),
          json,
        ),
      ];
    const own = {
      id: ++nextId,
      number: nextId,
      state: "open",
      user: { login },
      html_url: `${hub.url}/acme/shop/${kind}/${nextId}`,
    };
    list.push({ ...json, ...own, labels: json.labels?.map((name) => ({ name })) });
    return [201, list.at(-1)];
  }

  const server = http.createServer(async (incoming, response) => {
    const input = Buffer.concat(await incoming.toArray());
    const url = new URL(incoming.url, hub.url);
    const isGit = url.pathname.includes(".git/");
    const json = isGit || !input.length ? undefined : JSON.parse(input);
    const request = { method: incoming.method, path: url.pathname, query: Object.fromEntries(url.searchParams), json };
    hub.seen.push(request);
    if (description && !isGit && url.pathname !== "/graphql")
      violations.push(...listViolations(request).map((text) => `${url.pathname}: ${text}`));
    const expected = isGit ? `Basic ${btoa(`x-access-token:${TOKEN}`)}` : `Bearer ${TOKEN}`;
    const scripted = incoming.headers.authorization === expected ? hub.intercept(request) : [401, { message: "Bad credentials" }];
    if (isGit && !scripted) return serveGit(project, incoming, url, input, response);
    const [status, body, headers] = Array.isArray(scripted) ? scripted : answer(request);
    if (scripted === "drop") return response.destroy();
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  hub.url = `http://127.0.0.1:${await listen(server)}`;
  hub.env = { GH_TOKEN: TOKEN, GITHUB_API_URL: hub.url, GITHUB_SERVER_URL: hub.url, GITHUB_REPOSITORY: "acme/shop" };
  /** Intercepts the first request that has this method, and a path that ends so. */
  hub.once = (method, end, reply) => {
    hub.intercept = (request) => {
      if (request.method !== method || !request.path.endsWith(end)) return undefined;
      hub.intercept = () => undefined;
      return reply;
    };
  };
  /** Commits what a folder holds, and makes that the server's default branch. */
  hub.publish = (folder, format = "sha1") =>
    project.sh(
      `git init -q -b trunk --object-format=${format}; git add -A; git commit -qm start
      git clone -q --bare . '${project.path("server/acme/shop.git")}'`,
      folder,
    );
  hub.git = (command) => project.sh(`git ${command}`, "server/acme/shop.git");
  onTestFinished(() => expect(violations).toEqual([]));
  return hub;
}
