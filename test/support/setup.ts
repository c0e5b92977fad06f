import fc from "fast-check";

// Property tests are seeded, so that a failure comes back. FC_SEED and FC_RUNS look further.
fc.configureGlobal({ seed: Number(process.env.FC_SEED ?? 1), numRuns: Number(process.env.FC_RUNS ?? 200) });

// Tests that call the library in this process must not find the developer's keys, endpoints or proxies.
for (const name of Object.keys(process.env)) {
  if (/_API_KEY$|_BASE_URL$|^ODD_|_PROXY$/i.test(name)) delete process.env[name];
}
