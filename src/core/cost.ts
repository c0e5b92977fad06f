import type { Charge } from "./events.js";
import { addUsage } from "./messages.js";

/** In USD. A sum is unknown, and so null, once any part of it is. */
export const addCost = (a: number | null, b: number | null): number | null => (a === null || b === null ? null : a + b);

export const addCharges = (a: Charge, b: Charge): Charge => ({
  cost: addCost(a.cost, b.cost),
  usage: addUsage(a.usage, b.usage),
});
