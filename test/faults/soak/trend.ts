export interface Sample {
  /** What a full collection leaves of the heap and of buffers. */
  readonly liveBytes: number;
  readonly residentBytes: number;
  readonly handles: number;
  readonly diskBytes: number;
}

export interface Trend {
  readonly measure: keyof Sample;
  readonly earlier: number;
  readonly later: number;
  readonly isFlat: boolean;
}

const MEBIBYTE = 2 ** 20;
/** Segments, caches and the allocator move in steps, so each measure may rise by this much and a tenth. */
const SLACK: Sample = { liveBytes: MEBIBYTE, residentBytes: 16 * MEBIBYTE, handles: 4, diskBytes: 2 * MEBIBYTE };

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

/** The first third of a run is its warm-up. The last third must be no higher than the second. */
export function trendsOf(samples: readonly Sample[]): Trend[] {
  const third = Math.floor(samples.length / 3);
  return (Object.keys(SLACK) as (keyof Sample)[]).map((measure) => {
    const values = samples.map((sample) => sample[measure]);
    const [earlier, later] = [median(values.slice(third, 2 * third)), median(values.slice(2 * third))];
    return { measure, earlier, later, isFlat: later <= 1.1 * earlier + SLACK[measure] };
  });
}
