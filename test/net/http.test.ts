import http from "node:http";
import { expect, test } from "vitest";
import { readBody, send } from "../../src/net/http.js";
import { findProxy } from "../../src/net/proxies.js";
import { listen } from "../support/model.js";
import { createConnection } from "../support/wire.js";

const serve = async (handle) => `http://127.0.0.1:${await listen(http.createServer(handle))}`;
const post = async (url, env = {}) =>
  String(await readBody(await send({ url: new URL(url), method: "POST", body: "a", env }), 1000));

test("a kept-alive socket that the server has dropped is retried at once", async () => {
  const used = new Set();
  let dropped = 0;
  const url = await serve(({ socket }, response) => {
    if (!used.has(socket)) return used.add(socket) && response.end("ok");
    dropped++;
    socket.destroy();
  });
  expect(await post(url)).toBe("ok");
  await new Promise(setImmediate);
  expect([await post(url), dropped]).toEqual(["ok", 1]);
});

test("a fresh socket that is dropped is an error", async () => {
  await expect(post(await serve(({ socket }) => socket.destroy()))).rejects.toMatchObject({ code: "ECONNRESET" });
});

test("loopback goes through the proxy too, with its login, unless NO_PROXY says otherwise", async () => {
  const target = await serve((_, response) => response.end("direct"));
  const proxy = await serve(({ url, headers }, response) => response.end(`${url} ${headers["proxy-authorization"]}`));
  const HTTP_PROXY = proxy.replace("http://", "me:p%40ss@");
  expect(await post(`${target}/a`, { HTTP_PROXY })).toBe(`${target}/a Basic ${btoa("me:p@ss")}`);
  expect(await post(target, { HTTP_PROXY, NO_PROXY: "127.0.0.1" })).toBe("direct");
});

test("https asks the proxy for a tunnel, which does not see the key; a refusal says what to do", async () => {
  const seen = [];
  const proxy = http.createServer().on("connect", ({ url, headers }, socket) => {
    seen.push([url, headers.authorization]);
    socket.end("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
  });
  const port = await listen(proxy);
  const { error } = await createConnection(`https://127.0.0.1:${port}`, "chat", { env: { HTTPS_PROXY: `127.0.0.1:${port}` } })();
  expect(seen).toEqual([[`127.0.0.1:${port}`, undefined]]);
  expect(error.message).toContain("The proxy wants a login");
});

test.each([
  ["https://a.example.com", "other, .example.com", true],
  ["https://a.example.com", "*.EXAMPLE.com", true],
  ["https://badexample.com", "example.com", false],
  ["https://example.com", "example.com:443", true],
  ["https://example.com", "example.com:8443", false],
  ["https://[::1]", "::1", true],
  ["https://10.1.2.3", "10.0.0.0/8", true],
  ["https://11.1.2.3", "10.0.0.0/8,fd00::/8", false],
  ["https://[fd00::1]", "10.0.0.0/8,fd00::/8", true],
  ["https://example.com", "10.0.0.0/8", false],
  ["https://example.com", "*", true],
])("%s with no_proxy=%j is exempt: %s", (url, no_proxy, isExempt) => {
  expect(findProxy(new URL(url), { https_proxy: "proxy.example:3128", no_proxy }) === undefined).toBe(isExempt);
});

test("a proxy of another kind is refused, not ignored", () => {
  expect(() => findProxy(new URL("https://example.com"), { HTTPS_PROXY: "socks5://proxy.example" })).toThrow(
    "HTTPS_PROXY is not",
  );
});
