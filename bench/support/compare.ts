// Runs the sides in turn, round after round, and gives each row's median.
import { type BenchmarkContext, type Figure, median, type Sample, type Target } from './benchmark.ts';

export type Samples = Readonly<Record<string, Sample>>;

export interface Side {
  readonly name: string;
  /** By row. `scale` is 1 or 10. A side may leave out rows that it has no part in. */
  measure(scale: number): Promise<Samples>;
}

export interface Row extends Target {
  readonly name: string;
  readonly unit: string;
}

function medianOf(samples: readonly Sample[]): Sample {
  const of = (field: 'value' | 'cpuSeconds' | 'peakMegabytes'): number | undefined =>
    samples[0]?.[field] === undefined ? undefined : median(samples.map((sample) => sample[field] ?? Number.NaN));
  return { value: of('value') ?? Number.NaN, cpuSeconds: of('cpuSeconds'), peakMegabytes: of('peakMegabytes') };
}

function requireAgreement(
  row: string,
  outputs: readonly (readonly [side: string, output: string | undefined])[],
): void {
  const given = outputs.filter(([, output]) => output !== undefined);
  if (new Set(given.map(([, output]) => output)).size <= 1) return;
  throw new Error(`The outputs of "${row}" differ: ${given.map((pair) => pair.join(' gave ')).join('; ')}.`);
}

/** Of several peers, the one with the highest figure counts. */
export async function compare(
  context: BenchmarkContext,
  rows: readonly Row[],
  millrace: Side['measure'],
  peers: readonly Side[],
): Promise<Figure[]> {
  const wanted = rows.filter(({ name }) => context.wants(name));
  if (wanted.length === 0) return [];
  const sides = [{ name: 'Millrace', measure: millrace }, ...peers].map((side) => ({
    ...side,
    taken: [] as Samples[],
  }));
  for (let round = 1; round <= context.rounds; round++) {
    for (const side of sides) {
      context.note(`round ${round} of ${context.rounds}, ${side.name}`);
      side.taken.push(await side.measure(1));
    }
  }
  if (context.tenfold) context.note('ten times the size');
  const tenfold = context.tenfold ? await millrace(10) : {};
  return wanted.map((row) => {
    const bySide = sides.map(({ name, taken }) => ({ name, samples: taken.flatMap((each) => each[row.name] ?? []) }));
    requireAgreement(
      row.name,
      bySide.flatMap(({ name, samples }) => samples.map(({ output }) => [name, output] as const)),
    );
    const [own, ...others] = bySide;
    const [peer] = others
      .filter(({ samples }) => samples.length > 0)
      .map(({ name, samples }) => ({ name, ...medianOf(samples) }))
      .sort((left, right) => right.value - left.value);
    const large = tenfold[row.name];
    return { ...row, millrace: medianOf(own?.samples ?? []), peer, tenfold: large && medianOf([large]) };
  });
}
