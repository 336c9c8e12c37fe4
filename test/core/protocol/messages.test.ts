import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HANDLERS } from '../../../core/broker/apis/handlers.ts';
import { Metadata } from '../../../core/protocol/messages/cluster.ts';
import * as consumerProtocol from '../../../core/protocol/messages/consumer-protocol.ts';
import * as internalTopics from '../../../core/protocol/messages/internal-topics.ts';
import { parseBootstrap } from '../../../core/protocol/tcp-transport.ts';
import type { Fields, Shape } from '../../../core/protocol/wire/fields.ts';
import { encodeFrame, FrameSplitter, writeRequestHeader } from '../../../core/protocol/wire/frames.ts';
import { Structure } from '../../../core/protocol/wire/structure.ts';
import { WireReader } from '../../../core/protocol/wire/wire-reader.ts';
import { WireWriter } from '../../../core/protocol/wire/wire-writer.ts';

const MALFORMED = expect.objectContaining({ code: 'MALFORMED_MESSAGE' });
const whole = (bits: number) => fc.integer({ min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) - 1 });
const SCALARS = {
  int8: whole(8),
  int16: whole(16),
  int32: whole(32),
  int64: fc.maxSafeInteger(),
  boolean: fc.boolean(),
  string: fc.string({ unit: fc.constantFrom('a', 'é', '😀', '\0'), maxLength: 4 }),
  bytes: fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes)),
  uuid: fc.uint8Array({ minLength: 16, maxLength: 16 }).map((bytes) => Buffer.from(bytes).toString('base64url')),
};

function valuesOf(shape: Shape): fc.Arbitrary<unknown> {
  if (shape.kind === 'struct') return structsOf(shape.fields);
  return shape.kind === 'array' ? fc.array(valuesOf(shape.element), { maxLength: 2 }) : SCALARS[shape.kind];
}

function structsOf(fields: Fields): fc.Arbitrary<Record<string, unknown>> {
  const entries = Object.entries(fields).map(([name, { rules }]) => {
    const values = valuesOf(rules.shape);
    return [name, Number.isFinite(rules.nullableSince) ? fc.option(values) : values] as const;
  });
  return fc.record(Object.fromEntries(entries));
}

function written(write: (writer: WireWriter) => void): Buffer {
  const writer = new WireWriter();
  write(writer);
  return Buffer.concat(writer.finish());
}

/** The in-process transport uses `complete` in place of bytes, so the two must agree. */
function expectRoundTrips(structure: Structure<Fields>, minVersion: number, maxVersion: number): void {
  const samples = fc.sample(structsOf(structure.fields), { seed: 1, numRuns: 8 });
  for (let version = minVersion; version <= maxVersion; version++) {
    const codec = structure.at(version);
    for (const sample of samples) {
      const bytes = written((writer) => codec.write(writer, sample));
      const reader = new WireReader(bytes);
      expect([codec.read(reader), reader.position]).toEqual([codec.complete(sample), bytes.length]);
      if (bytes.length > 0) expect(() => codec.read(new WireReader(bytes.subarray(0, -1)))).toThrow(MALFORMED);
    }
  }
}

describe('every version round-trips, and is refused when cut short', () => {
  test.each(Array.from(HANDLERS.values(), ({ api }) => api))(
    '$name',
    ({ request, response, minVersion, maxVersion }) => {
      for (const structure of [request, response]) expectRoundTrips(structure, minVersion, maxVersion);
    },
  );

  test("members' metadata and the records of internal topics", () => {
    for (const each of Object.values({ ...consumerProtocol, ...internalTopics })) {
      if (each instanceof Structure) expectRoundTrips(each as Structure<Fields>, 0, 4);
    }
  });
});

test.each([
  [1, '00000014 0003 0001 00000007 0001 63 00000001 0003 6162 63'],
  [9, '00000016 0003 0009 00000007 0001 63 00 02 04 616263 00 01 00 00 00'],
])('a request in version %i has the bytes that Kafka expects', (version, hex) => {
  const frame = encodeFrame((writer) => {
    writeRequestHeader(writer, Metadata, { version, correlationId: 7, clientId: 'c' });
    Metadata.request.at(version).write(writer, { topics: [{ name: 'abc' }] });
  });
  const [size, ...rest] = hex.split(' ');
  expect(Buffer.concat(frame).subarray(4).toString('hex')).toBe(rest.join(''));
  expect(Buffer.concat(frame).readInt32BE(0)).toBe(Number.parseInt(size!, 16));
});

test('numbers round-trip, up to the ends of the 64-bit range', () => {
  const property = fc.property(fc.nat(2 ** 32 - 1), fc.maxSafeInteger(), (unsigned, signed) => {
    expect(new WireReader(written((writer) => writer.varint(unsigned))).varint()).toBe(unsigned);
    expect(written((writer) => writer.int64(signed)).readBigInt64BE()).toBe(BigInt(signed));
  });
  fc.assert(property, { seed: 1 });
  expect(written((writer) => writer.varint(300))).toEqual(Buffer.of(0xac, 2));
  for (const hex of ['7fffffffffffffff', '8000000000000000']) {
    const value = new WireReader(Buffer.from(hex, 'hex')).int64();
    expect(written((writer) => writer.int64(value)).toString('hex')).toBe(hex);
  }
});

test('frames come out whole, however the stream is cut', () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 9000 }), { minLength: 1, maxLength: 4 });
  const property = fc.property(sizes, fc.constantFrom(1, 3, 700, 70_000), (frameSizes, chunkBytes) => {
    const bodies = frameSizes.map((size) => Buffer.alloc(size, String(size)));
    const stream = Buffer.concat(bodies.flatMap((body) => encodeFrame((writer) => writer.raw(body))));
    const splitter = new FrameSplitter(9000);
    const found: string[] = [];
    for (let start = 0; start < stream.length; start += chunkBytes) {
      splitter.push(stream.subarray(start, start + chunkBytes));
      for (let frame = splitter.next(); frame; frame = splitter.next()) found.push(frame.toString());
    }
    expect([found, splitter.isInsideFrame]).toEqual([bodies.map(String), false]);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('chunks are freed once they are copied, and never while a frame is a view of them', () => {
  const sizes = fc.array(fc.constantFrom(1, 33_000, 39_996, 39_998, 130_000), { minLength: 1, maxLength: 6 });
  let freed = 0;
  const property = fc.property(sizes, fc.boolean(), (frameSizes, isSliced) => {
    const bodies = frameSizes.map((size, index) => Buffer.alloc(size, index + 1));
    const stream = Buffer.concat(bodies.flatMap((body) => encodeFrame((writer) => writer.raw(body))));
    const splitter = new FrameSplitter(130_000, true);
    const [chunks, frames] = [[], []] as [Buffer[], Buffer[]];
    for (let start = 0; start < stream.length; start += 40_000) {
      const slice = stream.subarray(start, start + 40_000);
      chunks.push(isSliced ? slice : Buffer.from(new Uint8Array(slice).buffer));
      splitter.push(chunks.at(-1)!);
      for (let frame = splitter.next(); frame; frame = splitter.next()) {
        if (frame.length > 1)
          expect(splitter.isFrameCopied).toBe(!chunks.some(({ buffer }) => buffer === frame.buffer));
        frames.push(frame);
      }
    }
    expect(frames.map((frame, index) => frame.equals(bodies[index]!))).toEqual(bodies.map(() => true));
    freed += chunks.filter(({ length }) => length === 0).length;
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
  expect(freed).toBeGreaterThan(0);
});

test('bootstrap addresses are read in the forms that Kafka takes', () => {
  const expected = [
    { host: 'localhost', port: 1 },
    { host: '::1', port: 2 },
  ];
  expect(parseBootstrap('PLAINTEXT://localhost:1, [::1]:2,')).toEqual(expected);
  for (const text of ['', 'localhost', 'localhost:70000'])
    expect(() => parseBootstrap(text)).toThrow(/not the address/);
});
