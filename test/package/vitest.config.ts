import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    root: fileURLToPath(new URL('../..', import.meta.url)),
    include: ['test/package/*.test.ts'],
    env: { MILLRACE_LOG_FORMAT: 'text' },
    testTimeout: 600_000,
    hookTimeout: 600_000,
    maxConcurrency: 2,
  },
});
