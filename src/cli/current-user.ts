import os from "node:os";
import { attempt } from "../util/errors.js";

/** A container may run under a user id that has no name. */
export const currentUser = (): string => attempt(() => os.userInfo().username) ?? `uid ${process.getuid?.()}`;
