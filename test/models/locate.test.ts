import { expect, test } from "vitest";
import { resolveEndpoint } from "../../src/models/locate.js";

const locating = (given, env = {}) => resolveEndpoint(given, { get: (name) => env[name], describeFix: () => "Set it." }, {});

test("openai speaks Responses at its own endpoint, and Chat at any other", () => {
  const env = { OPENAI_API_KEY: "k" };
  const elsewhere = { ...env, OPENAI_BASE_URL: "https://gateway.example/v1" };
  expect(locating({ provider: "openai" }, env).api).toBe("responses");
  expect(locating({ provider: "openai" }, elsewhere)).toMatchObject({ api: "chat", baseUrl: elsewhere.OPENAI_BASE_URL });
  expect(locating({ provider: "openai", baseUrl: "https://api.openai.com/v1/" }, elsewhere).api).toBe("responses");
});

test("a missing key is named; loopback needs none, unless a variable is named for it", () => {
  const local = { provider: "openai", baseUrl: "http://[::1]:8000/v1" };
  expect(() => locating({ provider: "qwen-cn" }, { OPENAI_API_KEY: "k" })).toThrow("DASHSCOPE_API_KEY is not set");
  expect(locating(local).apiKey).toBeUndefined();
  expect(() => locating({ ...local, keyVariable: "MY_KEY" })).toThrow("MY_KEY is not set");
});

test("a key is trimmed, and one that cannot be sent is not shown", () => {
  expect(locating({ provider: "groq" }, { GROQ_API_KEY: " k\n" }).apiKey).toBe("k");
  expect(() => locating({ provider: "groq" }, { GROQ_API_KEY: "“k”" })).toThrow(/^GROQ_API_KEY holds a character[^“]*$/);
});

test("an endpoint without a scheme names its variable", () => {
  expect(() => locating({ provider: "ollama" }, { OLLAMA_BASE_URL: "localhost:11434" })).toThrow(
    "OLLAMA_BASE_URL is not an http",
  );
});
