import type { Hash } from "node:crypto";
import { isObject } from "./json.js";

/** Node's module takes milliseconds to load, and many runs hash nothing. */
export const createHash = (algorithm: string): Hash =>
  (require("node:crypto") as typeof import("node:crypto")).createHash(algorithm);

/** Returns the hash in hexadecimal. */
export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

const sortKeys = (_key: string, value: unknown): unknown =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** Returns a short hash of a JSON value, whatever the order of its keys. Results files hold it, so it must not change. */
export const hashJson = (value: unknown): string => sha256(JSON.stringify(value, sortKeys)).slice(0, 20);
