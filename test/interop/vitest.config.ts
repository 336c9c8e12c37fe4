import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('../..', import.meta.url));
const shared = { root, env: { MILLRACE_LOG_FORMAT: 'text' }, testTimeout: 120_000, hookTimeout: 120_000 };
const patient = { poll: { timeout: 60_000, interval: 100 } };
/** Their sessions and leases last seconds, so they have the machine to themselves. */
const FAILOVER = ['test/interop/cluster.test.ts', 'test/interop/scale-out.test.ts'];

export default defineConfig({
  test: {
    root,
    globalSetup: ['test/interop/support/install-setup.ts'],
    projects: [
      {
        test: {
          ...shared,
          name: 'peers',
          include: ['test/interop/*.test.ts', 'test/interop/streams/*.test.ts', 'test/interop/registry/*.test.ts'],
          exclude: FAILOVER,
          expect: patient,
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          ...shared,
          name: 'on-kafka',
          include: ['test/interop/on-kafka/*.test.ts', 'test/core/client/*.test.ts'],
          globalSetup: ['test/interop/support/kafka-setup.ts'],
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          ...shared,
          name: 'failover',
          include: FAILOVER,
          expect: patient,
          maxWorkers: 1,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
