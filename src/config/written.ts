// The types of the resolved agent are derived from those that the build writes from the schema.
import type { AgentFile } from "../generated/agent-file.js";

/** The long form of a key. */
export type Written<Key extends keyof AgentFile> = Exclude<AgentFile[Key], string | boolean | undefined>;
/** A type in which defaults have made these keys certain. */
export type With<Type, Keys extends keyof Type> = Type & Required<Pick<Type, Keys>>;
