// Each expected error shows that a type has arrived as more than `any`.
import { Decimal, openLog } from 'millrace';
import { defineSink, z } from 'millrace/connect';
import { connect } from 'millrace/sql';
import { formats } from 'millrace/streams';
import { startBroker, testJob } from 'millrace/testing';
import job from './job.js';

export async function misuse(): Promise<void> {
  // @ts-expect-error
  await openLog({ bootstrap: 9092 });
  // @ts-expect-error
  defineSink({ config: z.object({ path: z.string() }), open: async ({ config }) => config.file });
  // @ts-expect-error
  connect('').query('').subscribe(1);
  // @ts-expect-error
  formats.string.encode(1);
  // @ts-expect-error
  (await startBroker()).port.length;
}

const broker = await startBroker();
const log = await openLog({ bootstrap: broker.bootstrap });
const { offset } = await log.producer().send({ topic: 'lines', value: 'first' });
await log.close();
await broker.close();

const shout = testJob(job);
await shout.send('lines', { value: 'tested' });

const sql = connect(String(process.argv[2]));
const rows = await sql.query<{ total: string }>('SELECT total FROM revenue WHERE country = ?', ['JP']);
await sql.close();

console.log(JSON.stringify([offset, shout.read('loud')[0]?.value, rows[0]?.total, typeof Decimal]));
