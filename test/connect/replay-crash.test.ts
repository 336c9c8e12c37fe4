import { expect, test } from 'vitest';
import type { SinkConnector } from '../../connect/connector.ts';
import { postgresSink } from '../../connect/connectors/postgres/sink/sink.ts';
import { readDeadLetters } from '../../core/steps/dead-letters.ts';
import { hasPostgres } from '../support/postgres.ts';
import { sharedServer } from './postgres/support.ts';
import { failureOf, runOnce, workshop } from './workshop.ts';

const postgres = sharedServer();

/** Fails after the sink has prepared the commit that has rows, or just before it hears that the log has committed. */
function crashing(at: 'prepare' | 'committed'): SinkConnector {
  const sink = postgresSink as SinkConnector;
  return {
    ...sink,
    async open(context) {
      const task = await sink.open(context);
      let hasRows = false;
      const crashAt = (moment: string) => {
        if (hasRows && moment === at) throw new Error('Crashed.');
      };
      return {
        offsets: task.offsets,
        write(record) {
          hasRows = true;
          task.write(record);
        },
        prepare: (commit) => task.prepare(commit).then(() => crashAt('prepare')),
        async committed(commit) {
          crashAt('committed');
          await task.committed?.(commit);
        },
        close: () => task.close(),
      };
    },
  };
}

test.runIf(hasPostgres).each([
  ['prepare', 9],
  ['prepare', 2],
  ['committed', 9],
  ['committed', 2],
] as const)('a replay that crashes at %s, with rows up to %i allowed, writes each row once', async (at, most) => {
  const shop = await workshop();
  const target = await postgres.database('CREATE TABLE events (n int CONSTRAINT small CHECK (n < 1))');
  const run = (replays: boolean, sink = postgresSink as SinkConnector) =>
    runOnce(shop.sink({ url: target.url }, [{ topic: 'events' }], { onError: 'deadLetter', replays }, sink));
  await shop.produce(
    'events',
    [0, 1, 2, 3].map((n) => ({ value: JSON.stringify({ n }) })),
  );
  await run(false);
  await target.run(`ALTER TABLE events DROP CONSTRAINT small, ADD CONSTRAINT small CHECK (n <= ${most})`);
  expect(await failureOf(run(true, crashing(at)))).toContain('Crashed.');
  await run(false);
  await target.run('ALTER TABLE events DROP CONSTRAINT small');
  await run(true);
  await run(true);
  expect(await target.lines('events')).toEqual(['(0)', '(1)', '(2)', '(3)']);
  expect((await readDeadLetters(shop.sinkContext(), 'pending').next()).done).toBe(true);
});
