import { MAX_SERVED_CALL_BYTES, TooLargeError } from "../../util/size-limits.js";

export const TOO_LARGE_MESSAGE =
  `${new TooLargeError("The message", MAX_SERVED_CALL_BYTES).message}. ` +
  "Put large input in a file in the agent's root, and name that file in the task.";
