import type { McpConfig, With } from "./agent-config.js";

export type McpAuth = With<Extract<McpConfig["auth"], object>, "grant">;

/** `oauth` is short for a mapping that has only the defaults. */
export function expandAuth(auth: McpConfig["auth"]): McpAuth | undefined {
  return auth === undefined ? undefined : { grant: "authorization_code", ...(typeof auth === "string" ? {} : auth) };
}
