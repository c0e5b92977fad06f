/** In USD. A sum is unknown, and so null, once any part of it is. */
export const addCost = (a: number | null, b: number | null): number | null => (a === null || b === null ? null : a + b);
