import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
    exclude: ['test/interop/**', 'test/package/**'],
    globalSetup: ['test/support/postgres.ts'],
    env: { MILLRACE_LOG_FORMAT: 'text' },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
