import { sha256 } from "../util/hash.js";
import { isObject } from "../util/json.js";

const sortKeys = (_key: string, value: unknown): unknown =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A short name for a JSON value, whatever the order of its keys. Results files hold these, so it must not change. */
export const hashJson = (value: unknown): string => sha256(JSON.stringify(value, sortKeys)).slice(0, 20);
