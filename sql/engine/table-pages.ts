// A page of a table's stored rows, and how one server asks another for it.
import { UsageError } from '../../core/common/errors.ts';
import type { KeyRange, StoreEntry } from '../../core/state/store.ts';

const VERSION = 1;
export const PAGE_PATH = '/sql/table-page';
export const MAX_PAGE_RANGES = 1000;

export interface PageRequest {
  readonly partitions: readonly number[];
  /** By partition: the rows must be at least as new as this offset. */
  readonly ends: readonly number[];
  /** In ascending order, and with no overlap. */
  readonly ranges: readonly KeyRange[];
}

export interface Page {
  readonly entries: readonly StoreEntry[];
  /** The first key that was not looked at, if the page filled up. */
  readonly next: Buffer | undefined;
}

export interface NamedPageRequest extends PageRequest {
  readonly table: string;
  /** Both servers must mean the same topic, and read its keys alike. */
  readonly source: string;
}

interface WirePage {
  readonly entries?: readonly (readonly [key: string, value: string])[];
  readonly next?: string | undefined;
  readonly loading?: true;
}

const textOf = (bytes: Buffer | undefined): string | undefined => bytes?.toString('base64');
const bytesOf = (text: string): Buffer => Buffer.from(text, 'base64');

export function encodeRequest({ ranges, ...request }: NamedPageRequest): unknown {
  return {
    ...request,
    version: VERSION,
    ranges: ranges.map(({ from, to }) => ({ from: textOf(from), to: textOf(to) })),
  };
}

export function decodeRequest(body: Readonly<Record<string, unknown>>): NamedPageRequest {
  const { version, table, source, partitions, ends, ranges } = body;
  const isCounts = (list: unknown): list is number[] =>
    Array.isArray(list) && list.every((item) => Number.isSafeInteger(item) && item >= 0);
  const isBound = (bound: unknown): boolean => bound === undefined || typeof bound === 'string';
  const isRanges = (list: unknown): list is { from?: string; to?: string }[] =>
    Array.isArray(list) &&
    list.length <= MAX_PAGE_RANGES &&
    list.every((item) => item && isBound(item.from) && isBound(item.to));
  const isNamed = typeof table === 'string' && typeof source === 'string';
  if (version !== VERSION || !isNamed || !isCounts(partitions) || !isCounts(ends) || !isRanges(ranges)) {
    throw new UsageError('BAD_REQUEST', {
      message: `This is not a request of version ${VERSION} for a table's rows.`,
      hint: 'Run the same release on every instance.',
    });
  }
  const bound = (text: string | undefined): Buffer | undefined => (text === undefined ? undefined : bytesOf(text));
  return {
    table,
    source,
    partitions,
    ends,
    ranges: ranges.map(({ from, to }) => ({ from: bound(from), to: bound(to) })),
  };
}

/** With no page, it says that the server is alive and still reading the topic. */
export function encodePage(page: Page | undefined): unknown {
  if (!page) return { loading: true };
  return { entries: page.entries.map(({ key, value }) => [textOf(key), textOf(value)]), next: textOf(page.next) };
}

export function decodePage(answer: unknown): Page | undefined {
  const { entries, next, loading } = answer as WirePage;
  if (loading) return undefined;
  if (!Array.isArray(entries)) throw new Error('The answer is not a page of rows.');
  return {
    entries: entries.map(([key, value]) => ({ key: bytesOf(key), value: bytesOf(value) })),
    next: next === undefined ? undefined : bytesOf(next),
  };
}

/** Joins pages of the same ranges, as far as all of them reach. A key that is in two partitions comes once. */
export function mergePages(pages: readonly Page[]): Page {
  if (pages.length === 1) return pages[0] as Page;
  const [next] = pages.flatMap((page) => page.next ?? []).sort(Buffer.compare);
  const entries = pages
    .flatMap((page) => page.entries)
    .filter(({ key }) => !next || key.compare(next) < 0)
    .sort((left, right) => left.key.compare(right.key))
    .filter(({ key }, index, all) => !all[index - 1]?.key.equals(key));
  return { entries, next };
}

export function rangesFrom(ranges: readonly KeyRange[], start: Buffer): KeyRange[] {
  return ranges
    .filter(({ to }) => !to || to.compare(start) > 0)
    .map(({ from, to }) => ({ from: from && from.compare(start) > 0 ? from : start, to }));
}
