// Callbacks as people write them: with objects that are used again, and with whatever their libraries return.
import { expect, test } from 'vitest';
import { defineJob, formats, type JobBuilder, stores, windows } from '../../streams/index.ts';
import { testJob } from '../../streams/testing/test-job.ts';

const TEXTS = { key: formats.string, value: formats.string };
const start = (build: (job: JobBuilder) => void) => testJob(defineJob('test', build, { onError: 'skip' }));
const valuesOf = (job: ReturnType<typeof start>) => job.read('out').map(({ value }) => value);
const words = (...values: string[]) => values.map((value) => ({ key: 'key', value }));

test('what a generator yields is passed on before the generator changes it', async () => {
  const job = start((job) => {
    job
      .stream('in', TEXTS)
      .flatMapValues(function* (line) {
        const row = { word: '' };
        for (row.word of line.split(' ')) yield row;
      })
      .process({
        stores: { batches: stores.keyValue<string | null, string[]>() },
        *onRecord({ word }, key, { stores: { batches } }) {
          const batch = [...(batches.get(key) ?? []), word];
          if (batch.length === 2) {
            yield [key, batch] as const;
            batch.length = 0;
          }
          batches.put(key, batch);
        },
      })
      .to('out');
  });
  await job.send('in', words('a b c', 'd'));
  expect(valuesOf(job)).toEqual([
    ['a', 'b'],
    ['c', 'd'],
  ]);
});

test('a generator that fails, or whose result does, leaves nothing behind and is closed', async () => {
  let closed = 0;
  const job = start((job) => {
    job
      .stream('in', TEXTS)
      .flatMapValues(function* (word) {
        try {
          yield word;
          if (word === 'throws') throw new Error('no');
          yield word === 'unwritable' ? Number.NaN : word;
        } finally {
          closed++;
        }
      })
      .to('out');
  });
  await job.send('in', words('throws', 'unwritable', 'good'));
  expect([valuesOf(job), closed]).toEqual([['good', 'good'], 3]);
  expect(job.rejected.map(({ error }) => error.message)).toEqual([
    expect.stringContaining('flatMapValues threw: no'),
    expect.stringContaining('NaN cannot be written'),
  ]);
});

// biome-ignore lint/suspicious/noThenProperty: Query builders give such objects.
const query = { then: (resolve: (found: boolean) => void) => resolve(false) };

test.each<[string, (job: JobBuilder) => void]>([
  ["a library's own kind of promise", (job) => job.stream('in').filter(() => query as never)],
  ['an async generator', (job) => job.stream('in').flatMapValues(async function* () {} as never)],
])('%s stops the job, whatever onError says', async (_name, build) => {
  await expect(start(build).send('in', { value: 1 })).rejects.toMatchObject({ code: 'ASYNC_CALLBACK' });
});

test('keys do not share the state that init gives', async () => {
  const empty: string[] = [];
  const job = start((job) => {
    const add = (seen: string[], word: string) => {
      seen.push(word);
      return seen;
    };
    job
      .stream('in', TEXTS)
      .groupBy((word) => word)
      .aggregate({ init: () => empty, add })
      .to('out');
  });
  await job.send('in', words('a', 'b', 'a'));
  expect(valuesOf(job)).toEqual([['a'], ['b'], ['a', 'a']]);
});

test('a retry gets the record as it came', async () => {
  let calls = 0;
  const job = start((job) => {
    const convert = async (order: { total: number }) => {
      order.total *= 100;
      if (++calls < 3) throw new Error('busy');
      return order;
    };
    job.stream('in', { value: formats.json<{ total: number }>() }).mapValuesAsync(convert, { retryDelay: 0 }).to('out');
  });
  await job.send('in', { value: { total: 2 } });
  expect(valuesOf(job)).toEqual([{ total: 200 }]);
});

test('a time that does not exist is refused by name', async () => {
  const job = start((job) => job.stream('in', { ...TEXTS, timestamp: (text) => text }).to('out'));
  const refused = ['2023-02-29', '2024-04-31T10:00:00Z', '2024-01-01T25:00', '1/2/2024'];
  await job.send('in', words(...refused, '2024-02-29T10:00', '2024-02-29T11:00:00.0009+01:00'));
  expect(job.read('out').map(({ timestampMs }) => timestampMs)).toEqual(Array(2).fill(Date.UTC(2024, 1, 29, 10)));
  expect(job.rejected.map(({ error }) => error.message)).toEqual(refused.map((text) => expect.stringContaining(text)));
});

test('streams that were read in one format are written in it after a merge or a cogroup', async () => {
  const job = start((job) => {
    const options = { key: formats.int32, value: formats.bytes };
    const [first, second] = [job.stream('first', options), job.stream('second', options)];
    first.merge(second).to('out');
    job.cogroup({ first: first.groupByKey(), second: second.groupByKey() }).count().to('counts');
  });
  const record = { key: 1, value: Buffer.from('text') };
  await job.send('first', record);
  await job.send('second', record);
  expect(job.read('out')).toMatchObject([record, record]);
  expect(job.read('counts').at(-1)).toMatchObject({ key: 1, value: 2 });
});

test('after a merge of streams in different formats, the output must name one', async () => {
  const merged = (job: JobBuilder) =>
    job.stream('first', { value: formats.string }).merge(job.stream('second', { key: formats.json() }));
  expect(() => start((job) => merged(job).filter(Boolean).to('out'))).toThrow(/values for out .* different formats/);
  expect(() => start((job) => merged(job).merge(job.stream('third')).toTable().to('out'))).toThrow(/different formats/);
  start((job) => merged(job).mapValues(String).to('out'));
  const job = start((job) => merged(job).to('out', { value: formats.string }));
  await job.send('second', words('text'));
  expect(valuesOf(job)).toEqual(['text']);
});

test('text that was cut in the middle of a character is a bad record, and is not altered', async () => {
  const job = start((job) => {
    const cut = job.stream('in', TEXTS).mapValues((text) => text.slice(0, 2));
    cut.to('out', TEXTS);
  });
  await job.send('in', words('a😀', '😀a'));
  expect(valuesOf(job)).toEqual(['😀']);
  expect(job.rejected.map(({ error }) => error.message)).toEqual([expect.stringContaining('half of a surrogate')]);
});

test('a session whose state became null adds nothing to one that it merges with', async () => {
  const job = start((job) => {
    job
      .stream('in', TEXTS)
      .groupByKey()
      .windowedBy(windows.session(10, { emit: 'final', grace: 100 }))
      .aggregate<string | null>({
        init: () => '',
        add: (text, word) => (word === 'clear' ? null : text + word),
        merge: (earlier, later) => `${earlier}${later}`,
      })
      .to('out');
  });
  const records = Object.entries({ clear: 0, a: 20, b: 10 });
  for (const [value, timestampMs] of records) await job.send('in', { key: 'key', value, timestampMs });
  await job.finish();
  expect(valuesOf(job)).toEqual(['ab']);
});

test('a state of null deletes the row, and the next record starts from init', async () => {
  const job = start((job) => {
    job
      .stream('in', TEXTS)
      .groupByKey()
      .aggregate<string[] | null>({ init: () => [], add: (cart, item) => (item === 'pay' ? null : [...cart!, item]) })
      .toStream()
      .to('out');
  });
  await job.send('in', words('a', 'pay', 'b'));
  expect([valuesOf(job), job.rejected]).toEqual([[['a'], null, ['b']], []]);
});
