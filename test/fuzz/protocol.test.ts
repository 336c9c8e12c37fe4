import { expect } from 'vitest';
import { HANDLERS } from '../../core/broker/apis/handlers.ts';
import type { Fields, Shape } from '../../core/protocol/wire/fields.ts';
import type { Structure } from '../../core/protocol/wire/structure.ts';
import { WireReader } from '../../core/protocol/wire/wire-reader.ts';
import { WireWriter } from '../../core/protocol/wire/wire-writer.ts';
import { DAY_MS, Fixture, isWaiting } from '../core/broker/fixture.ts';
import { batchOf } from '../core/broker/records.ts';
import type { Dice } from '../faults/simulation/world/dice.ts';
import { BUG, damageBytes, fuzz, refusalOf } from './fuzzing.ts';

const APIS = Array.from(HANDLERS.values(), ({ api }) => api);
const NAMES = [
  'orders',
  'orders',
  'orders',
  'a',
  'a',
  '',
  '1',
  '__proto__',
  '__consumer_offsets',
  'retention.ms',
  '../é',
];

/** Mostly values that name something that exists, so that requests get past their first checks. */
function sampleOf(dice: Dice, shape: Shape): unknown {
  const whole = (bits: number) => dice.pick([0, 0, 0, 0, 1, 1, 2, 4, -1, -1, -2, 2 ** bits - 1, -(2 ** bits)]);
  switch (shape.kind) {
    case 'struct':
      return structOf(dice, shape.fields);
    case 'array':
      return Array.from({ length: dice.pick([0, 1, 1, 1, 2]) }, () => sampleOf(dice, shape.element));
    case 'boolean':
      return dice.chance(0.5);
    case 'string':
      return dice.pick(NAMES);
    case 'bytes':
      return dice.pick([dice.bytes(dice.between(0, 9)), batchOf(['k=v']), batchOf(['k=v'], { producerId: 0 })]);
    case 'uuid':
      return dice.pick([Buffer.alloc(16), dice.bytes(16)]).toString('base64url');
    default:
      return whole({ int8: 7, int16: 15, int32: 31, int64: 52 }[shape.kind]);
  }
}

function structOf(dice: Dice, fields: Fields): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(fields).map(([name, { rules }]) => {
      return [name, Number.isFinite(rules.nullableSince) && dice.chance(0.4) ? null : sampleOf(dice, rules.shape)];
    }),
  );
}

/** A tagged structure that is absent is read as null, and is written by leaving it out. */
function writable(fields: Fields, read: Record<string, unknown>): Record<string, unknown> {
  const entries = Object.entries(fields).map(
    ([
      name,
      {
        rules: { shape },
      },
    ]) => {
      const value = read[name];
      if (shape.kind === 'struct') return [name, value ?? undefined];
      if (shape.kind !== 'array' || shape.element.kind !== 'struct' || !Array.isArray(value)) return [name, value];
      const { fields: inner } = shape.element;
      return [name, value.map((element) => writable(inner, element))];
    },
  );
  return Object.fromEntries(entries);
}

function encode(structure: Structure<Fields>, version: number, value: Record<string, unknown>): Buffer {
  const writer = new WireWriter();
  structure.at(version).write(writer, value);
  return Buffer.concat(writer.finish());
}

fuzz(
  'a damaged message is refused, or is read as one that can be written',
  6000,
  ['read', 'MALFORMED_MESSAGE'],
  () => (dice) => {
    const api = dice.pick(APIS);
    const [structure, version] = [dice.pick([api.request, api.response]), dice.between(api.minVersion, api.maxVersion)];
    const bytes = damageBytes(dice, encode(structure, version, structOf(dice, structure.fields)));
    let message: Record<string, unknown>;
    try {
      message = structure.at(version).read(new WireReader(bytes));
    } catch (error) {
      expect(refusalOf(error, bytes)).toBe('MALFORMED_MESSAGE');
      return 'MALFORMED_MESSAGE';
    }
    const again = encode(structure, version, writable(structure.fields, message));
    expect(structure.at(version).read(new WireReader(again))).toEqual(message);
    return 'read';
  },
);

fuzz('a broker answers senseless requests, and starts again after them', 30, ['survived'], () => async (dice) => {
  const fixture = await Fixture.start({}, { 'group.min.session.timeout.ms': 1 });
  await fixture.createTopic('bystander');
  await fixture.produce(['kept'], { topic: 'bystander' });
  for (let count = 0; count < 60; count++) {
    const api = dice.pick(APIS);
    const version = dice.between(api.minVersion, api.maxVersion);
    const bytes = encode(api.request, version, structOf(dice, api.request.fields));
    const request = api.request.at(version).read(new WireReader(bytes));
    const shown = `${api.name} ${version} ${JSON.stringify(request)}`;
    const session = fixture.broker.dispatcher.openSession({ host: 'test', advertised: { host: 'test', port: 1 } });
    const answered = session.handle(api, version, 'test', request).then(
      (response) => response && encode(api.response, version, response).toString('latin1'),
      (error: unknown) => refusalOf(error, shown),
    );
    if (!(await isWaiting(answered))) expect(`${await answered}`, shown).not.toMatch(BUG);
    session.close();
    expect([...fixture.errors, ...fixture.warnings.filter((warning) => BUG.test(warning))], shown).toEqual([]);
  }
  await fixture.restart();
  expect(await fixture.consume({ topic: 'bystander' })).toEqual(['0:kept']);
  await fixture.clock.advance(DAY_MS);
  await fixture.broker.maintain();
  expect(fixture.errors).toEqual([]);
  await fixture.broker.close();
  return 'survived';
});
