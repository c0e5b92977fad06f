import type { EventOf } from "../core/events.js";

export const describeUserChange = (event: EventOf<"model.selected" | "context.cleared">): string =>
  event.type === "model.selected" ? `The user chose the model ${event.model}.` : "The user cleared the context.";
