import { describe, expect, test } from 'vitest';
import { HANDLERS } from '../../../core/broker/apis/handlers.ts';
import type { Properties } from '../../../core/broker/config/broker-config.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { ApiVersions, FindCoordinator, Metadata } from '../../../core/protocol/messages/cluster.ts';
import { Heartbeat, JoinGroup, SyncGroup } from '../../../core/protocol/messages/groups.ts';
import { Fetch, Produce } from '../../../core/protocol/messages/records.ts';
import { seededRandom } from '../../support/seeded.ts';
import { Fixture, fetchRequest, isWaiting, MINUTE_MS, produceRequest } from './fixture.ts';
import { subscribedTo } from './member.ts';
import { batchOf, textsIn } from './records.ts';
import { frameFromHex, frameOf, RawSocket } from './socket.ts';

const LOOPBACK = { listeners: 'PLAINTEXT://127.0.0.1:0' };

async function listen(fixture: Fixture): Promise<number> {
  return (await fixture.broker.listen())[0]!.port;
}

async function start(properties: Properties = {}): Promise<[Fixture, number]> {
  const fixture = await Fixture.start({}, { ...LOOPBACK, ...properties });
  return [fixture, await listen(fixture)];
}

/** Also a way to know that the broker has read what other connections sent before. */
async function expectServed(port: number): Promise<void> {
  expect((await new RawSocket(port).send(ApiVersions, {})).errorCode).toBe(0);
}

describe('ApiVersions', () => {
  test('that is too new is refused in version 0, and the connection stays', async () => {
    const client = new RawSocket((await start())[1]);
    const answer = await client.write(frameFromHex('0012 0063 00000007 ffff 00 abcdef')).nextFrame();
    expect(answer.toString('hex')).toBe('00000007 0023 00000001 0012 0000 0004'.replaceAll(' ', ''));
    expect((await client.send(ApiVersions, {}, 0)).errorCode).toBe(0);
  });

  test('has a header with no tags, where other flexible answers have them, and unknown tags are skipped', async () => {
    const client = new RawSocket((await start())[1]);
    const versions = await client
      .write(frameFromHex('0012 0003 00000007 0001 63 01 09 02 aaaa 0278 0231 01 05 00'))
      .nextFrame();
    expect([versions.readInt32BE(0), versions.readInt16BE(4), versions[6]]).toEqual([7, 0, HANDLERS.size + 1]);
    const heartbeat = await client
      .write(frameFromHex('000c 0004 00000008 ffff 00 0267 00000001 026d 00 00'))
      .nextFrame();
    expect(heartbeat.toString('hex')).toBe('00000008 00 00000000 0019 00'.replaceAll(' ', ''));
  });

  test('offers the old versions from which librdkafka infers features, and transactions v2', async () => {
    const { apis, finalizedFeatures } = await new RawSocket((await start())[1]).send(ApiVersions, {});
    const lowest = Object.fromEntries(apis.map(({ key, minVersion }) => [key, minVersion]));
    expect(lowest).toMatchObject({ 0: 0, 1: 4, 2: 1, 8: 2, 9: 1, 10: 0, 11: 0, 12: 0, 13: 0, 14: 0, 22: 0 });
    expect(finalizedFeatures).toEqual([{ name: 'transaction.version', minLevel: 2, maxLevel: 2 }]);
  });
});

describe('a connection', () => {
  test('is told the port that the listener got', async () => {
    const [, port] = await start();
    const client = new RawSocket(port);
    expect((await client.send(Metadata, { topics: [] })).brokers).toMatchObject([{ host: '127.0.0.1', port }]);
    expect((await client.send(FindCoordinator, { keys: ['g'] })).coordinators).toMatchObject([{ key: 'g', port }]);
  });

  test('gets replies in the order of its requests, and none for acks=0', async () => {
    const [fixture, port] = await start();
    const release = fixture.holdSyncs();
    const client = new RawSocket(port).write(
      frameOf(Produce, produceRequest(batchOf(['a'])), { correlationId: 1 }),
      frameOf(Produce, produceRequest(batchOf(['b']), { acks: 0 }), { correlationId: 2 }),
      frameOf(Produce, produceRequest(null), { correlationId: 3 }),
      frameOf(ApiVersions, {}, { correlationId: 4 }),
    );
    const first = client.nextFrame();
    await expectServed(port);
    expect(await isWaiting(first)).toBe(true);
    release();
    const replies = [await first, await client.nextFrame(), await client.nextFrame()];
    expect(replies.map((reply) => reply.readInt32BE(0))).toEqual([1, 3, 4]);
  });

  test('that sends with acks=0 and hangs up loses nothing, and is closed when a write fails', async () => {
    const [fixture, port] = await start();
    const frame = frameOf(Produce, produceRequest(batchOf(['x'.repeat(500)]), { acks: 0 }));
    new RawSocket(port).write(...Array.from({ length: 1000 }, () => frame)).socket.end();
    await expect.poll(() => fixture.offsetAt(-1), { timeout: 10_000 }).toMatchObject({ offset: 1000 });
    await new RawSocket(port).write(frameOf(Produce, produceRequest(null, { acks: 0 }))).closed;
  });

  test('that has gone has its waiting writes appended, and its fetches dropped', async () => {
    const [fixture, port] = await start();
    await fixture.produce(['a'], { partition: 1 });
    let reads = 0;
    fixture.disk.onOperation = (operation, path) => {
      if (operation === 'read' && path.includes('orders-1')) reads++;
    };
    new RawSocket(port)
      .write(
        frameOf(Fetch, fetchRequest(0, { maxWaitMs: MINUTE_MS })),
        frameOf(Fetch, fetchRequest(0, { partition: 1 })),
        frameOf(Produce, produceRequest(batchOf(['b']), { acks: 0 })),
      )
      .socket.end();
    await expect.poll(() => fixture.consume()).toEqual(['0:b']);
    expect(reads).toBe(0);
  });

  test('keeps every byte of overlapping writes and of their fetches, whose memory it frees', async () => {
    const [fixture, port] = await start();
    const random = seededRandom(3);
    const values = Array.from({ length: 60 }, (_, index) => `${index}.`.repeat(10 ** (5.3 * random.fraction())));
    const release = fixture.holdSyncs();
    const client = new RawSocket(port).write(
      ...values.map((value) => frameOf(Produce, produceRequest(batchOf([value])))),
    );
    await expectServed(port);
    release();
    for (const _ of values) await client.nextFrame();
    const fetchAll = async (): Promise<string[]> => {
      const texts: string[] = [];
      while (texts.length < values.length) {
        const { topics } = await client.send(Fetch, fetchRequest(texts.length, { partitionBytes: 200_000 }));
        texts.push(...textsIn(topics[0]!.partitions[0]!));
      }
      return texts;
    };
    const expected = values.map((value, offset) => `${offset}:${value}`);
    expect([await fetchAll(), await fetchAll()]).toEqual([expected, expected]);
  });

  test('may send a byte at a time', async () => {
    const client = new RawSocket((await start())[1]);
    for (const byte of frameOf(Produce, produceRequest(batchOf(['x'.repeat(100)])), { correlationId: 9 })) {
      client.write(Buffer.of(byte));
      await new Promise(setImmediate);
    }
    expect((await client.nextFrame()).readInt32BE(0)).toBe(9);
  });

  test('is closed when idle, unless it waits for an answer, or when there are too many', async () => {
    const [fixture, port] = await start({ 'max.connections': 3 });
    const [idle, polling] = [new RawSocket(port), new RawSocket(port)];
    const fetching = polling.send(Fetch, fetchRequest(0, { maxWaitMs: 20 * MINUTE_MS }));
    await expectServed(port);
    await new RawSocket(port).closed;
    fixture.clock.advance(10 * MINUTE_MS);
    await idle.closed;
    await fixture.produce(['a']);
    expect((await fetching).topics[0]!.partitions[0]!.highWatermark).toBe(1);
  });

  test("keeps its member's place in a group across a power loss", async () => {
    const [fixture, port] = await start();
    const client = new RawSocket(port);
    const join = { groupId: 'readers', memberId: '', sessionTimeoutMs: 6000, protocolType: 'consumer' };
    const member = { ...join, ...(await client.send(JoinGroup, { ...join, protocols: subscribedTo([]) }, 3)) };
    await client.send(SyncGroup, { ...member, assignments: [{ ...member, assignment: Buffer.of(4) }] }, 3);
    await fixture.losePower();
    expect((await fixture.send(SyncGroup, { ...member, assignments: [] }, 3)).assignment).toEqual(Buffer.of(4));
    fixture.clock.advance(6000);
    expect((await fixture.send(Heartbeat, member)).errorCode).toBe(ErrorCode.UnknownMemberId);
  });
});

describe('bad input closes only its own connection', () => {
  test.each([
    ['an empty frame', Buffer.alloc(4)],
    ['a negative size', Buffer.alloc(4, 255)],
    ['another protocol', Buffer.from('GET / HTTP/1.1\r\n\r\n')],
    ['half a header', frameFromHex('0003 00')],
    ['an unknown API', frameFromHex('0400 0000 00000001 ffff')],
    ['a version that is too new', frameFromHex('0003 0063 00000001 ffff')],
    ['a version that is too old', frameFromHex('0000 0002 00000001 ffff')],
    ['a huge declared list', frameFromHex('0003 0001 00000001 ffff 7fffffff')],
    ['a huge compact list', frameFromHex('0003 000c 00000001 ffff 00 ffffffff07')],
    ['a huge count of tags', frameFromHex('0003 000c 00000001 ffff ffffffff07')],
    ['an endless number', frameFromHex('0003 000c 00000001 ffff 00 ffffffffffff')],
    ['a text past the end', frameFromHex('0003 0001 00000001 7fff')],
    [
      'a name that could not be written back',
      frameFromHex(`000f 0000 00000001 ffff 00000001 4000 ${'ff'.repeat(0x4000)}`),
    ],
    ['too many elements', frameOf(FindCoordinator, { keys: Array.from({ length: 100_001 }, () => '') })],
  ])('%s', async (_, bytes) => {
    const [fixture, port] = await start();
    const bystander = new RawSocket(port);
    await new RawSocket(port).write(bytes).closed;
    expect((await bystander.send(ApiVersions, {})).errorCode).toBe(0);
    expect([fixture.warnings.length, fixture.errors]).toEqual([1, []]);
  });

  test('a frame that never ends, however it trickles', async () => {
    const [fixture, port] = await start();
    const client = new RawSocket(port).write(Buffer.of(0, 1, 0, 0));
    for (let round = 0; round < 4; round++) {
      client.write(Buffer.of(0));
      await expectServed(port);
      fixture.clock.advance(10_000);
    }
    await client.closed;
  });

  test('the largest of the unfinished frames, when together they pass the limit', async () => {
    const [, port] = await start({ 'socket.request.max.bytes': 100_000, 'queued.max.request.bytes': 100_000 });
    const frame = frameOf(Produce, produceRequest(batchOf(['x'.repeat(90_000)])));
    const large = new RawSocket(port).write(frame.subarray(0, 80_000));
    const small = new RawSocket(port).write(frame.subarray(0, 30_000));
    await large.closed;
    expect((await small.write(frame.subarray(30_000)).nextFrame()).readInt32BE(0)).toBe(1);
  });

  test('seeded noise in place of every request', async () => {
    const [fixture, port] = await start();
    const random = seededRandom(3);
    for (const { api } of HANDLERS.values()) {
      for (let version = api.minVersion; version <= api.maxVersion; version++) {
        const noise = random.bytes(80).map((byte) => (byte < 150 ? 0 : byte < 250 ? byte % 3 : byte));
        const header = Buffer.of(
          0,
          api.key,
          0,
          version,
          0,
          0,
          0,
          1,
          0,
          0,
          ...(version >= api.flexibleSince ? [0] : []),
        );
        const client = new RawSocket(port);
        client.socket.end(frameFromHex(Buffer.concat([header, noise]).toString('hex')));
        await client.closed;
      }
    }
    expect([fixture.errors, (await fixture.produce(['a'])).errorCode]).toEqual([[], 0]);
  });
});
