import { isObject } from "../../util/json.js";
import { Fields, type Importer } from "../draft.js";
import { Rights } from "../rights.js";
import { addServers } from "../servers.js";

export const importMcpJson: Importer = (source) => {
  const fields = new Fields(source.fields);
  const key = ["mcpServers", "servers", "mcp"].find((each) => isObject(source.fields[each]));
  const rights = new Rights(fields);
  addServers(rights, key ? fields.open(key) : fields, source);
  if (!rights.listOthers().length) throw new Error("it has no MCP server with a command or an address that is turned on");
  const losses = fields.loseRest({ inputs: "odd does not prompt for values; each of these has become a variable" });
  return [{ name: source.name || "mcp", keys: { partial: true, ...rights.toKeys() }, losses }];
};
