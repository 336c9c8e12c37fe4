import { defineConfig } from 'vitest/config';

const CRASHES = ['test/faults/*.test.ts'];

export default defineConfig({
  test: {
    globalSetup: ['test/support/postgres.ts'],
    env: { MILLRACE_LOG_FORMAT: 'text' },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Loading and compiling the broker anew for each file would take longer than most files' tests.
    isolate: false,
    restoreMocks: true,
    // One more than two cores can run, since tests also wait for disks and timers.
    maxWorkers: 3,
    projects: [
      {
        extends: true,
        test: {
          name: 'suite',
          include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
          exclude: ['test/interop/**', 'test/package/**', ...CRASHES],
        },
      },
      { extends: true, test: { name: 'crashes', include: CRASHES } },
    ],
  },
});
