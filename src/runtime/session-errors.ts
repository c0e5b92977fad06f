import { UserError } from "../util/errors.js";

export const createBusyError = (): UserError =>
  new UserError("The session is still working on a message.", "Wait for that send, or abort it.");

export const createWorkflowMessageError = (): UserError =>
  new UserError("A workflow takes no message once it has started.", "Leave the message out, or start a new run.");

export const createWorkflowAttachmentError = (): UserError =>
  new UserError("A workflow takes no attachments.", "Declare an input of type file in it, and in the agent that needs it.");
