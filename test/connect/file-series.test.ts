import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import type { SinkConnector } from '../../connect/connector.ts';
import { fileSink } from '../../connect/connectors/file/sink.ts';
import { eventually, failureOf, follow, runOnce, workshop } from './workshop.ts';

const SOURCE = { path: 'in.csv', columns: { id: 'INT' } };
const BY_SIZE = { path: 'out/o.csv', rotate: { size: '7B' } };
type Shop = Awaited<ReturnType<typeof workshop>>;

function shown(shop: Shop) {
  const names = readdirSync(shop.path('out')).filter((name) => !name.startsWith('.'));
  const read = (name: string) =>
    String((name.endsWith('.gz') ? gunzipSync : String)(readFileSync(shop.path(`out/${name}`))));
  return Object.fromEntries(names.map((name) => [name, read(name)]));
}

test('each file has a header and ends at the size, and a run that ends shows its last', async () => {
  const shop = await workshop({ 'in.csv': 'id\n1\n2\n3\n' });
  await shop.copy(SOURCE, BY_SIZE);
  await shop.copy(SOURCE, BY_SIZE);
  expect(shown(shop)).toEqual({ 'o-000001.csv': 'id\n1\n2\n', 'o-000002.csv': 'id\n3\n' });
});

test('a file appears when its time is up, with no further record', async () => {
  const shop = await workshop({ 'in.csv': 'id\n1\n' });
  await shop.load(SOURCE);
  await follow(
    shop.sink({ path: 'out/o.json.gz', rotate: { every: '50ms' } }, await shop.inputs(SOURCE), { mode: 'follow' }),
  );
  await eventually(() => expect(shown(shop)).toEqual({ 'o-000001.json.gz': '[\n{"id":1}\n]\n' }));
});

test('an unfinished file stays hidden across a stop, and is continued without what a kill left', async () => {
  const shop = await workshop({ 'in.csv': 'id\n1\n' });
  await shop.load(SOURCE);
  const running = await follow(shop.sink(BY_SIZE, await shop.inputs(SOURCE), { mode: 'follow' }));
  await eventually(() => expect(running.counters.written).toBe(1));
  await running.stop();
  expect(shown(shop)).toEqual({});
  shop.append('out/.o-000001.csv.part', '99');
  shop.append('in.csv', '2\n');
  await shop.copy(SOURCE, BY_SIZE);
  expect(shown(shop)).toEqual({ 'o-000001.csv': 'id\n1\n2\n' });
});

test.each(['prepare', 'committed'] as const)('a crash in %s loses and doubles nothing', async (moment) => {
  const shop = await workshop({ 'in.csv': 'id\n1\n2\n3\n4\n' });
  await shop.load(SOURCE);
  const crashing: SinkConnector = {
    ...fileSink,
    async open(context) {
      const task = await (fileSink as SinkConnector).open(context);
      const crash = (now: string, offset = 0) =>
        now === moment && offset > 0 ? Promise.reject(new Error('crash')) : undefined;
      return {
        write: (record) => task.write(record),
        prepare: (commit) => task.prepare(commit).then(() => crash('prepare', commit.offsets[0]?.offset)),
        committed: async (commit) => crash('committed', commit.offsets[0]?.offset),
        close: () => task.close(),
      };
    },
  };
  expect(await failureOf(runOnce(shop.sink(BY_SIZE, await shop.inputs(SOURCE), {}, crashing)))).toBe('crash');
  expect(shown(shop)).toEqual({});
  await shop.copy(SOURCE, BY_SIZE);
  expect(shown(shop)).toEqual({ 'o-000001.csv': 'id\n1\n2\n', 'o-000002.csv': 'id\n3\n4\n' });
});

test("a file may be taken away, and somebody else's is neither replaced nor reset", async () => {
  const shop = await workshop({ 'in.csv': 'id\n1\n2\n3\n', 'out/o-000003.csv': 'theirs' });
  await shop.copy(SOURCE, BY_SIZE);
  rmSync(shop.path('out/o-000002.csv'));
  shop.append('in.csv', '4\n');
  expect(await failureOf(shop.copy(SOURCE, BY_SIZE))).toMatch(
    /o-000003.csv holds something that this sink did not write/,
  );
  await shop.resetSink(BY_SIZE);
  expect(shown(shop)).toEqual({ 'o-000003.csv': 'theirs' });
});

test('guardFormulas disarms text and leaves numbers alone', async () => {
  const shop = await workshop({ 'in.csv': 'n,text\n-1,=1+1\n2," @x"\n3,a=b\n' });
  await shop.copy({ path: 'in.csv', columns: { n: 'INT', text: 'STRING' } }, { path: 'o.csv', guardFormulas: true });
  expect(shop.read('o.csv')).toBe("n,text\n-1,'=1+1\n2,' @x\n3,a=b\n");
});

test('guardFormulas disarms bytes whose base64 starts with a sign', async () => {
  const shop = await workshop({ 'in.csv': 'n,bytes\n-1.5,+A1+\n' });
  const columns = { n: 'DECIMAL(2,1)', bytes: 'BYTES' };
  await shop.copy({ path: 'in.csv', columns }, { path: 'o.csv', guardFormulas: true });
  expect(shop.read('o.csv')).toBe("n,bytes\n-1.5,'+A1+\n");
});
