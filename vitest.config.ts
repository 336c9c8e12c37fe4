import { defineConfig } from 'vitest/config';

/** Mostly kills, freezes, outages and several instances. They take as long as all the rest, so they run apart. */
const SLOW = [
  'test/faults/**/*.test.ts',
  'test/**/instances.test.ts',
  'test/app/{threads,operating,console/api,console/metrics}.test.ts',
  'test/connect/{commands,outages,rest,postgres/snapshots}.test.ts',
  'test/core/{storage/crashes,broker/process}.test.ts',
  'test/streams/{exactly-once,processes,racing,spread}.test.ts',
];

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
          exclude: ['test/interop/**', 'test/package/**', ...SLOW],
        },
      },
      { extends: true, test: { name: 'slow', include: SLOW } },
    ],
  },
});
