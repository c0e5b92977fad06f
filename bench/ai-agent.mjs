// The smallest agent on the `ai` package. The benchmark copies it next to that package.
import { execFile } from "node:child_process";
import { createOpenAI } from "@ai-sdk/openai";
import { jsonSchema, streamText, tool } from "ai";

const shell = tool({
  description: "Run a command.",
  inputSchema: jsonSchema({ type: "object", properties: { command: { type: "string" } }, required: ["command"] }),
  execute: ({ command }) =>
    new Promise((resolve) => execFile("bash", ["--norc", "-c", command], (_error, output) => resolve(output))),
});

const model = createOpenAI({ baseURL: process.argv[2] }).responses("instant");
const providerOptions = { openai: { store: false } };
const result = streamText({ model, prompt: "Go.", tools: { shell }, stopWhen: () => false, providerOptions });
for await (const text of result.textStream) process.stdout.write(text);
