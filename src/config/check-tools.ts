import { BUILTIN_TOOLS, FILESYSTEM } from "../catalog/tools.js";
import { quote } from "../core/words.js";
import { toolNamesOf } from "./agent-config.js";
import type { Subject } from "./check.js";
import { checkJsonSchema } from "./check-json-schema.js";

async function checkCommandTools({ agent, tree, reader }: Subject): Promise<void> {
  const implied = toolNamesOf({ ...agent.config, tools: [] });
  const listed = agent.config.tools.filter((tool) => typeof tool === "string");
  const taken = new Set<string>([...BUILTIN_TOOLS, FILESYSTEM, "submit", ...implied, ...listed]);
  for (const tool of tree.get("tools")?.items ?? []) {
    const name = tool.get("name");
    if (!name) continue;
    if (taken.has(String(name.value))) {
      reader.problems.error(
        name.place,
        "name-clash",
        `another tool is named ${quote(name.value)} too`,
        "give this one another name",
      );
    }
    taken.add(String(name.value));
    const type = tool.get("parameters", "type");
    if (type && type.value !== "object") {
      reader.problems.error(
        type.spot,
        "invalid-schema",
        "a tool's parameters must be of type object",
        "list them under `properties`",
      );
    } else {
      await checkJsonSchema(tool.get("parameters"), reader.problems);
    }
  }
}

function checkServers({ tree, reader, trusts }: Subject): void {
  for (const [name, server] of trusts("mcp") ? (tree.get("mcp")?.entries ?? []) : []) {
    const [hasCommand, hasUrl] = ["command", "url"].map((key) => server.get(key) !== undefined);
    if (hasCommand === hasUrl) {
      const message = `the server "${name}" has ${hasUrl ? "both a command and a url" : "neither a command nor a url"}`;
      reader.problems.error(server.spot, "invalid-server", message, "give `command` for stdio, or `url` for HTTP");
      continue;
    }
    for (const key of hasUrl ? ["args", "env", "isolated"] : ["headers"]) {
      const stray = server.get(key)?.keyPlace;
      if (stray)
        reader.problems.error(
          stray,
          "invalid-server",
          `"${key}" is for a server with a ${hasUrl ? "command" : "url"}`,
          "take it out",
        );
    }
  }
}

export async function checkTools(subject: Subject): Promise<void> {
  await checkCommandTools(subject);
  await checkJsonSchema(subject.tree.get("output"), subject.reader.problems);
  checkServers(subject);
}
