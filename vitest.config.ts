import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/setup.ts"],
    globalSetup: ["test/support/announce.ts"],
    // Tests start real processes, and none of them measures time.
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
