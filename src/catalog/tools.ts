export const FILE_TOOLS = ["read", "write", "edit", "list", "find", "search"] as const;
export const BUILTIN_TOOLS = ["shell", ...FILE_TOOLS, "fetch", "todo"] as const;
export type BuiltinName = (typeof BUILTIN_TOOLS)[number];

/** Stands for all of `FILE_TOOLS`, in `tools` and in rules. */
export const FILESYSTEM = "filesystem";

export const isBuiltin = (name: string): name is BuiltinName => (BUILTIN_TOOLS as readonly string[]).includes(name);
export const isFileTool = (name: string): boolean => (FILE_TOOLS as readonly string[]).includes(name);
