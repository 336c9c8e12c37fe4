import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compareLines } from '../../../app/console/page/diff.ts';
import { measured } from '../../../app/console/page/format.ts';
import { indented, membersOf } from '../../../app/console/page/json.ts';
import { layOut } from '../../../app/console/page/layout.ts';
import { addressOf, placeOf } from '../../../app/console/page/place.ts';

const seeded = { seed: 1, numRuns: 200 };

test('JSON is laid out and taken apart as JSON.stringify would, but with every digit', () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 4 }));
  fc.assert(
    fc.property(objects, (value) => {
      expect(indented(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
      expect([...membersOf(JSON.stringify(value))]).toEqual(
        Object.entries(value).map(([name, each]) => [name, JSON.stringify(each)]),
      );
    }),
    seeded,
  );
  expect(membersOf('{"a": [9007199254740993, 1.10]}').get('a')).toBe('[9007199254740993,1.10]');
});

test("a chart's legend shows no small value as 0, and no digit that a number has lost", () => {
  expect([0, -0.00002, 1234.5, Number('9007199254740993')].map(measured)).toEqual([
    '0',
    '-0.00002',
    '1,234.5',
    '9.007e+15',
  ]);
});

test('a comparison holds both texts whole, and pairs the lines that they share', () => {
  const lines = fc.array(fc.constantFrom('a', 'b', 'c', ''));
  fc.assert(
    fc.property(lines, lines, (before, after) => {
      const pairs = compareLines(before, after);
      expect([0, 1].map((side) => pairs.flatMap((pair) => pair[side] ?? []))).toEqual([before, after]);
    }),
    seeded,
  );
  expect(compareLines(['a', 'b', 'c'], ['b', 'c', 'd'])).toEqual([
    ['a', undefined],
    ['b', 'b'],
    ['c', 'c'],
    [undefined, 'd'],
  ]);
});

test('in any graph no boxes overlap, and with no cycle every edge runs to the right', () => {
  const boxes = Array.from({ length: 9 }, (_, index) => ({
    id: String(index),
    width: 100 + index,
    height: 40 + 9 * index,
  }));
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(8), fc.nat(8)), { maxLength: 16 }), fc.boolean(), (pairs, hasCycles) => {
      const links = pairs
        .filter(([from, to]) => hasCycles || from < to)
        .map(([from, to]) => ({ from: String(from), to: String(to) }));
      const { corners, routes, width, height } = layOut(boxes, links);
      const placed = boxes.map((box) => ({ ...box, ...corners.get(box.id)! }));
      for (const one of placed) {
        expect(one.x >= 0 && one.y >= 0 && one.x + one.width <= width && one.y + one.height <= height).toBe(true);
        const overlapping = placed.filter(
          (other) =>
            one.x < other.x + other.width &&
            other.x < one.x + one.width &&
            one.y < other.y + other.height &&
            other.y < one.y + one.height,
        );
        expect(overlapping).toEqual([one]);
      }
      for (const route of hasCycles ? [] : routes)
        expect(route).toEqual(route.toSorted((left, right) => left.x - right.x));
    }),
    seeded,
  );
});

test('any name survives an address, and a broken address is still read', () => {
  const { signal } = new AbortController();
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), (name) => {
      const place = placeOf(addressOf('groups', name, { key: name }), signal);
      expect([place.section, place.name, place.query.get('key')]).toEqual(['groups', name, name]);
    }),
    seeded,
  );
  expect(placeOf('#/topics/100%+a&b', signal).name).toBe('100%+a&b');
  expect(placeOf('', signal).section).toBe('pipeline');
});
