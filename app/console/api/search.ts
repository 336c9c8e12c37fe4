// A page of a topic's committed records, forwards or backwards. Paging neither skips nor repeats a record.
import { z } from 'zod';
import type { RecordCursor } from '../../../core/client/batch-api.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { barePartition } from '../../../core/client/partitions.ts';
import { HttpError } from '../../http/api.ts';
import { cursorsIn, type OffsetRange, readableRanges } from '../../metrics/ranges.ts';
import { type Datum, READ_FORMATS, type RecordPage, type RecordView } from '../model.ts';
import { type Call, inputOf, relationsOf, schemasFor, topicOf } from './call.ts';
import { DatumDecoder, headerText, type Kept, keep, SchemaLookup } from './decode.ts';

const PAGE_RECORDS = 50;
/** Shared among the partitions, so that memory does not grow with their number. */
const MAX_HELD_RECORDS = 500;
const MAX_HEADERS = 50;
/** A search for a key stops here, and says where to go on. */
const MAX_SCANNED_RECORDS = 100_000;
const SEARCH_MS = 3000;
const WINDOW_MS = 10_000;

const positions = z.string().regex(/^(\d{1,9}:\d{1,15}(,|$))*$/);
const request = z.object({
  start: z.enum(['newest', 'oldest', 'offset', 'time']).default('newest'),
  /** The offset, or the time in milliseconds. */
  at: z.int().min(0).default(0),
  partition: z.int().min(0).optional(),
  key: z.string().max(16_384).optional(),
  /** The `next` of the page before. */
  next: positions.optional(),
  /** The `end` of an earlier page: only what has come since. */
  since: positions.optional(),
  keyFormat: z.enum(READ_FORMATS).default('auto'),
  valueFormat: z.enum(READ_FORMATS).default('auto'),
});

interface Found extends Omit<RecordView, 'key' | 'value'> {
  readonly key: Kept | null;
  readonly value: Kept | null;
}

/** The range is what has not been searched. */
interface Lane extends OffsetRange {
  /** In the direction of the search. */
  readonly found: Found[];
  /** How many records it may hold. */
  quota: number;
}

interface Search {
  readonly log: LogClient;
  lanes: readonly Lane[];
  /** A marker bears the time of its commit, so in back-dated data the log's own search by time stops too early. */
  readonly fromMs: number;
  readonly matches: ((cursor: RecordCursor) => Promise<boolean>) | undefined;
  scanned: number;
}

function foundAt(cursor: RecordCursor): Found {
  const { partition, offset, timestampMs, key, value } = cursor;
  const headers = cursor
    .headers()
    .slice(0, MAX_HEADERS)
    .map((header) => ({ name: header.key.slice(0, 256), value: header.value && headerText(header.value) }));
  return { partition, offset, timestampMs, key: keep(key), value: keep(value), headers };
}

async function searchForwards(search: Search): Promise<void> {
  const { log, lanes, fromMs, matches } = search;
  const ranges = lanes.map((lane) => ({ ...lane, lane }));
  for await (const [range, cursor] of cursorsIn(log, ranges, SEARCH_MS)) {
    if (search.scanned >= MAX_SCANNED_RECORDS) break;
    while (cursor.next() && cursor.offset < range.to) {
      search.scanned++;
      if (cursor.timestampMs < fromMs || (matches && !(await matches(cursor)))) continue;
      if (range.found.push(foundAt(cursor)) === range.quota) range.to = cursor.offset + 1;
    }
  }
  for (const { lane, from } of ranges) lane.from = from;
}

/** A log is read forwards only, so this reads ever longer windows, each ending where the last began. */
async function searchBackwards(search: Search): Promise<void> {
  const { log, lanes, matches } = search;
  const most = lanes.reduce((highest, { quota }) => Math.max(highest, quota), 1);
  const deadlineMs = log.clock.monotonicMs() + SEARCH_MS;
  const longest = Math.max(2 * most, Math.floor(MAX_SCANNED_RECORDS / 4 / lanes.length));
  for (let length = 2 * most; ; length = Math.min(4 * length, longest)) {
    const windows = lanes
      .filter(({ from, to, found, quota }) => from < to && found.length < quota)
      .map((lane) => ({
        ...lane,
        lane,
        from: Math.max(lane.from, lane.to - length),
        found: [] as Found[],
        quota: lane.quota - lane.found.length,
      }));
    for await (const [{ to, found, quota }, cursor] of cursorsIn(log, windows, WINDOW_MS)) {
      while (cursor.next() && cursor.offset < to) {
        search.scanned++;
        if (matches && !(await matches(cursor))) continue;
        if (found.push(foundAt(cursor)) > quota) found.shift();
      }
    }
    for (const { lane, from, to, found, quota } of windows) {
      if (from < to) throw new HttpError(504, `Partition ${lane.partition} could not be read in time.`);
      lane.found.push(...found.reverse());
      // A full window may have dropped older matches.
      lane.to = found.length === quota ? (found.at(-1)?.offset ?? to) : Math.max(lane.from, to - length);
    }
    if (windows.length === 0 || search.scanned >= MAX_SCANNED_RECORDS || log.clock.monotonicMs() > deadlineMs) return;
  }
}

/** Takes a page by time from the lanes' heads. */
function merge(lanes: readonly Lane[], backwards: boolean): Found[] {
  const rank = ({ found: [head] }: Lane): number => (head ? head.timestampMs * (backwards ? -1 : 1) : Infinity);
  const page: Found[] = [];
  while (page.length < PAGE_RECORDS && lanes.length > 0) {
    const head = lanes.reduce((best, lane) => (rank(lane) < rank(best) ? lane : best)).found.shift();
    if (!head) break;
    page.push(head);
  }
  return page;
}

/** A lane whose whole quota gets on the page may have more that belongs there. It gets room for the rest of the page. */
function widen(lanes: readonly Lane[], backwards: boolean): Lane[] {
  const page = merge(
    lanes.map((lane) => ({ ...lane, found: [...lane.found] })),
    backwards,
  );
  return lanes.filter((lane) => {
    const last = lane.found[lane.quota - 1];
    if (!last || !page.includes(last)) return false;
    const room = PAGE_RECORDS - 1 - page.indexOf(last);
    lane.quota += room;
    return room > 0;
  });
}

/** What is left is put back into the lanes' ranges. */
function takePage(lanes: readonly Lane[], backwards: boolean): Found[] {
  const page = merge(lanes, backwards);
  for (const lane of lanes) {
    const [left] = lane.found;
    if (left && backwards) lane.to = left.offset + 1;
    else if (left) lane.from = left.offset;
  }
  return page;
}

function parsePositions(text: string | undefined): Map<number, number> {
  return new Map(Array.from(text?.matchAll(/(\d+):(\d+)/g) ?? [], ([, left, right]) => [Number(left), Number(right)]));
}

function positionsOf(lanes: readonly Lane[], side: 'from' | 'to'): string {
  return lanes.map((lane) => `${lane.partition}:${lane[side]}`).join();
}

/** A JSON string may be asked for without its quotes, and bytes with the 0x that the list puts before them. */
function isKey(datum: Datum, key: string | undefined): boolean {
  if (datum.format === 'hex') return datum.text === key?.toLowerCase().replace(/^0x/, '');
  return datum.text === key || (datum.isJson && datum.text === JSON.stringify(key));
}

async function lanesOf(call: Call, input: z.infer<typeof request>): Promise<{ lanes: Lane[]; end: string }> {
  const { log } = call.observed;
  const { topic, partitions } = await topicOf(call);
  const chosen = partitions.filter(({ partition }) => partition === (input.partition ?? partition));
  if (chosen.length === 0) throw new HttpError(404, `${topic} has no partition ${input.partition}.`);
  const offline = chosen.find(({ leader }) => leader < 0);
  if (offline) throw new HttpError(503, `Partition ${offline.partition} has no leader. Choose another.`);
  const ranges = await readableRanges(
    log,
    chosen.map(({ partition }) => ({ topic, partition })),
  );
  const lanes = ranges.map(
    (range): Lane => ({
      ...range,
      found: [],
      quota: Math.min(PAGE_RECORDS, Math.ceil(MAX_HELD_RECORDS / ranges.length)),
    }),
  );
  const end = positionsOf(lanes, 'to');
  const byTime = input.start === 'time' ? await log.admin.listOffsets(lanes.map(barePartition), input.at) : [];
  const [next, since] = [parsePositions(input.next), parsePositions(input.since)];
  for (const [index, lane] of lanes.entries()) {
    const first = input.start === 'offset' ? input.at : (byTime[index]?.offset ?? 0);
    lane.from = Math.max(lane.from, first < 0 ? lane.to : first, since.get(lane.partition) ?? 0);
    const resumed = next.get(lane.partition);
    if (resumed !== undefined && input.start === 'newest') lane.to = Math.min(lane.to, resumed);
    else if (resumed !== undefined) lane.from = Math.max(lane.from, resumed);
  }
  return { lanes, end };
}

export async function search(call: Call): Promise<RecordPage> {
  const { observed, name } = call;
  const input = inputOf(request, call);
  const { key } = input;
  const { lanes, end } = await lanesOf(call, input);
  const schema = relationsOf(observed).find(({ topic }) => topic === name)?.schema;
  const schemas = new SchemaLookup(observed.log, schemasFor(observed));
  const keys = new DatumDecoder(schemas, input.keyFormat, schema?.key, schema?.window);
  const values = new DatumDecoder(schemas, input.valueFormat, schema?.value);
  const matches = async (cursor: RecordCursor): Promise<boolean> => {
    const datum = await keys.decode(keep(cursor.key));
    // A key that cannot be read may be the one.
    if (schemas.outage) throw new HttpError(503, `Keys cannot be compared. ${schemas.outage}`);
    return datum !== null && isKey(datum, key);
  };
  const state: Search = {
    log: observed.log,
    lanes,
    fromMs: input.start === 'time' ? input.at : -Infinity,
    matches: key === undefined ? undefined : matches,
    scanned: 0,
  };
  const backwards = input.start === 'newest';
  const fill = backwards ? searchBackwards : searchForwards;
  await fill(state);
  state.lanes = widen(lanes, backwards);
  if (state.lanes.length > 0) await fill(state);
  const records: RecordView[] = [];
  for (const found of takePage(lanes, backwards)) {
    records.push({ ...found, key: await keys.decode(found.key), value: await values.decode(found.value) });
  }
  const atEnd = lanes.every(({ from, to }) => from >= to);
  return { records, next: positionsOf(lanes, backwards ? 'to' : 'from'), end, atEnd, scanned: state.scanned };
}
