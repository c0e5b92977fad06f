// The beta distribution, as far as the intervals need it.

const BISECTIONS = 32;
const MAX_TERMS = 10_000;

/** Stirling's series, after the argument has been raised to where that is exact to 10 digits. */
function logGamma(x: number): number {
  if (x < 10) return logGamma(x + 1) - Math.log(x);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5);
}

/** The continued fraction of the incomplete beta function, by Lentz's method. It converges quickly below the mean. */
function evaluateFraction(x: number, a: number, b: number): number {
  let [value, numerator, denominator] = [1, 1, 0];
  for (let index = 1; index < MAX_TERMS; index++) {
    const m = index >> 1;
    const term = (x * (index % 2 ? -(a + m) * (a + b + m) : m * (b - m))) / ((a + index - 1) * (a + index));
    numerator = 1 + term / numerator || Number.EPSILON;
    denominator = 1 / (1 + term * denominator || Number.EPSILON);
    value *= numerator * denominator;
    if (Math.abs(numerator * denominator - 1) < 1e-10) break;
  }
  return value;
}

/** The value that Beta(a, b) stays below with this probability. */
export function findBetaQuantile(probability: number, a: number, b: number): number {
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  function cumulate(x: number): number {
    const factor = Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta);
    return x < (a + 1) / (a + b + 2) ? factor / a / evaluateFraction(x, a, b) : 1 - factor / b / evaluateFraction(1 - x, b, a);
  }
  let [low, high] = [0, 1];
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = (low + high) / 2;
    if (cumulate(middle) < probability) low = middle;
    else high = middle;
  }
  return (low + high) / 2;
}
