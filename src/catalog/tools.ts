export const FILE_TOOLS = ["read", "write", "edit", "list", "find", "search"] as const;
export const BUILTIN_TOOLS = ["shell", ...FILE_TOOLS, "fetch", "todo"] as const;
export type BuiltinName = (typeof BUILTIN_TOOLS)[number];

/** Stands for all of `FILE_TOOLS`, in `tools` and in rules. */
export const FILESYSTEM = "filesystem";
