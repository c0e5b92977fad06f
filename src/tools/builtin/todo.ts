import type { TodoItem } from "../../core/tool.js";
import { defineBuiltin, parameters, TEXT } from "./define.js";

const item = parameters(["text", "status"], { text: TEXT, status: { type: "string", enum: ["pending", "in_progress", "done"] } });

export const todoTool = defineBuiltin<{ items: TodoItem[] }>({
  name: "todo",
  description: "Replace your plan. Use it for work of several steps, and keep it current.",
  parameters: parameters(["items"], { items: { type: "array", items: item } }),
  traits: { access: "none", targets: [] },
  display: { subject: () => "" },
  execute({ items }, { attach }) {
    attach({ todo: items });
    return { open: items.filter(({ status }) => status !== "done").length };
  },
});
