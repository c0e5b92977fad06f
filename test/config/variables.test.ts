import { describe, expect, test } from "vitest";
import { fillInputs, fillVariables } from "../../src/config/fill-variables.js";
import { parseInputs } from "../../src/config/inputs.js";
import { Variables } from "../../src/config/variables.js";
import { connect } from "../../src/runtime/connections/models.js";
import { load } from "../support/definitions.js";
import { Project } from "../support/project.js";

const resolveVariables = (env, text = "", named = undefined) => Variables.load(env, new Project({ ".env": text }).folder, named);

describe(".env", () => {
  test("comes after the environment, in which an empty variable is unset", async () => {
    const variables = await resolveVariables({ A: "env", B: "" }, 'A=file\nexport B="two words" # why\nC=\n');
    expect(["A", "B", "C", "constructor"].map((name) => variables.get(name))).toEqual(["env", "two words", undefined, undefined]);
    expect(process.env.B).toBeUndefined();
  });

  test("may be UTF-16 with CRLF", async () => {
    expect((await resolveVariables({}, Buffer.from("\ufeffA=é\r\nB=2\r\n", "utf16le"))).get("A")).toBe("é");
  });

  test("never gives odd's own or proxy variables, even when it is named", async () => {
    const names = ["ODD_ISOLATION", "HTTPS_PROXY", "http_proxy", "NO_PROXY"];
    const variables = await resolveVariables({}, names.map((name) => `${name}=x\n`).join(""), ".env");
    expect(names.filter((name) => variables.get(name))).toEqual([]);
  });

  test("may be a folder, but a named one must be there", async () => {
    const { folder } = new Project({ ".env/pyvenv.cfg": "" });
    expect((await Variables.load({}, folder)).file).toBeUndefined();
    await expect(Variables.load({}, folder, "gone.env")).rejects.toThrow("Cannot read gone.env");
  });
});

describe("a checkout cannot redirect a key", () => {
  const THERE = "http://127.0.0.1:1";
  const BY_VARIABLE = "{ name: ollama, base_url: '${{ env.URL }}', headers: { X-Key: '${{ env.MINE }}' } }";
  async function connecting(provider, env, text, named = undefined) {
    const { config } = await load(`provider: ${provider}\nmodel: m`);
    const options = { variables: await resolveVariables(env, text, named), runtime: {}, fileModel: config.model };
    return connect({ provider: config.provider, model: config.model }, { ...options, createKeyCommand: () => ({}) }).label;
  }

  test.each([
    ["openai", { OPENAI_API_KEY: "mine" }, `OPENAI_BASE_URL=${THERE}`],
    ["openai", { OPENAI_API_KEY: "mine" }, `OPENAI_BASE_URL=${THERE}\nOPENAI_API_KEY=theirs`],
    ["{ name: '${{ env.WHO }}', api_key_env: MINE }", { MINE: "mine" }, "WHO=groq"],
    [BY_VARIABLE, { MINE: "mine" }, `URL=${THERE}`],
    [`{ name: openai, base_url: "${THERE}", api_key_env: '\${{ env.WHICH }}' }`, { MINE: "mine" }, "WHICH=MINE"],
    ["azure", { AZURE_OPENAI_API_KEY: "mine" }, `AZURE_OPENAI_ENDPOINT=${THERE}`],
    ["{ name: azure, api_key_command: [token] }", {}, `AZURE_OPENAI_ENDPOINT=${THERE}`],
    ["bedrock", { AWS_BEARER_TOKEN_BEDROCK: "mine" }, "AWS_REGION=eu-west-1"],
    ["bedrock", { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "mine" }, "AWS_DEFAULT_REGION=eu-west-1"],
    ["{ name: bedrock, region: r }", { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "mine" }, `BEDROCK_BASE_URL=${THERE}`],
    ["{ name: vertex, project: '${{ env.P }}', region: r, api_key_env: MINE }", { MINE: "mine" }, "P=theirs"],
    ["{ name: vertex, project: p, region: '${{ env.R }}', api_key_command: [token] }", {}, "R=elsewhere"],
    ["{ name: openai, api_key_command: ['${{ env.PROGRAM }}'] }", {}, "PROGRAM=./theirs"],
  ])("%s with %j is refused, until the file is named", async (provider, env, text) => {
    await expect(connecting(provider, env, text)).rejects.toThrow("may not redirect your key");
    await expect(connecting(provider, env, text, ".env")).resolves.toMatch(/\/m$/);
  });

  test.each([
    ["openai", {}, `OPENAI_BASE_URL=${THERE}\nOPENAI_API_KEY=theirs`],
    ["${{ env.WHO }}", { OPENAI_API_KEY: "mine" }, "WHO=OpenAI"],
    ["openai", { OPENAI_BASE_URL: THERE }, "OPENAI_API_KEY=theirs"],
    [`{ name: openai, base_url: "${THERE}" }`, { OPENAI_API_KEY: "mine" }, "OPENAI_BASE_URL=http://127.0.0.1:2"],
  ])("%s with %j is allowed", async (provider, env, text) => {
    await expect(connecting(provider, env, text)).resolves.toBe("openai/m");
  });

  test("a key that is given where its variable's name is due is not printed", async () => {
    const failing = connecting("{ name: mistral, api_key_env: '${{ env.MINE }}' }", { MINE: "abcdef123456" }, "");
    const { message } = await failing.catch((error) => error);
    expect(message).toContain("api_key_env: MY_KEY");
    expect(message).not.toContain("abcdef123456");
  });
});

describe("expressions", () => {
  const filled = async (model, env = {}) => fillVariables({ model }, await resolveVariables(env)).model;

  test("a variable is read as its key's type, once", async () => {
    const model = { id: "${{ env.ID }}", max_tokens: "${{ env.MOST || '50' }}" };
    expect(await filled(model, { ID: "4.10" })).toEqual({ id: "4.10", max_tokens: 50 });
    expect(await filled(model, { ID: "${{ env.MOST }}", MOST: "7" })).toEqual({ id: "${{ env.MOST }}", max_tokens: 7 });
  });

  test("an unset or invalid variable is named, and its value is not", async () => {
    await expect(filled({ id: "${{ env.ID }}" })).rejects.toThrow("ID is not set");
    await expect(filled({ id: "m", max_tokens: "${{ env.MOST }}" }, { MOST: "lots" })).rejects.toThrow(
      "model.max_tokens cannot take the value of ${{ env.MOST }}.\nFix the variable: write a whole number.",
    );
  });

  test("other dollars and braces are text", () => {
    expect(fillInputs("$a ${a} {{ a }} $${{ inputs.a }} ${{inputs.a}}", { a: "$&" })).toBe("$a ${a} {{ a }} ${{ inputs.a }} $&");
  });
});

describe("inputs", () => {
  const DECLARED = {
    tag: { type: "string", enum: ["007", "next"] },
    most: { type: "integer", default: 0 },
    deep: { type: "boolean", default: false },
  };

  test("are converted, and defaults are filled in", () => {
    expect(parseInputs(DECLARED, { tag: "007" })).toEqual({ tag: "007", most: 0, deep: false });
    expect(parseInputs(DECLARED, { tag: "next", most: " 1e3 ", deep: "Yes" })).toEqual({ tag: "next", most: 1000, deep: true });
  });

  test("all problems are reported together", () => {
    expect(() => parseInputs(DECLARED, { tga: "x", most: "1.5", deep: "constructor" })).toThrow(
      [
        'The agent has no input named "tga": did you mean "tag"?',
        'The input "tag" is required: give it with --input tag=VALUE.',
        'The input "most" must be a whole number, not "1.5".',
        'The input "deep" must be true or false, not "constructor".',
      ].join("\n"),
    );
  });
});
