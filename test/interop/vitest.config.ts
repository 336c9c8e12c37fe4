import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('../..', import.meta.url));
const limits = { root, env: { MILLRACE_LOG_FORMAT: 'text' }, testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    root,
    globalSetup: ['test/interop/support/install-setup.ts'],
    maxWorkers: 1,
    projects: [
      {
        test: {
          ...limits,
          name: 'peers',
          include: ['test/interop/*.test.ts', 'test/interop/streams/*.test.ts', 'test/interop/registry/*.test.ts'],
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
      {
        test: {
          ...limits,
          name: 'on-kafka',
          include: ['test/interop/on-kafka/*.test.ts', 'test/core/client/*.test.ts'],
          globalSetup: ['test/interop/support/kafka-setup.ts'],
        },
      },
    ],
  },
});
