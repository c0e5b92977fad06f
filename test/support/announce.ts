import { has } from "./needs.js";

export default function announce() {
  const missing = Object.keys(has).filter((name) => !has[name]);
  if (!missing.length) return;
  const news = `Missing, or unable to start here: ${missing.join(", ")}.`;
  if (process.env.REQUIRE_ALL_PROGRAMS) throw new Error(news);
  console.warn(`${news} The tests that need them are skipped.`);
}
