import type { BuiltinName } from "../../catalog/tools.js";
import type { Builtin } from "./define.js";
import { editTool } from "./edit.js";
import { fetchTool } from "./fetch.js";
import { findTool } from "./find.js";
import { listTool } from "./list.js";
import { readTool } from "./read.js";
import { searchTool } from "./search.js";
import { shellTool } from "./shell.js";
import { todoTool } from "./todo.js";
import { writeTool } from "./write.js";

export const BUILTINS: Record<BuiltinName, Builtin> = {
  shell: shellTool,
  read: readTool,
  write: writeTool,
  edit: editTool,
  list: listTool,
  find: findTool,
  search: searchTool,
  fetch: fetchTool,
  todo: todoTool,
};
