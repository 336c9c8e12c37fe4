/** What one side spent on a figure. */
export interface Cost {
  readonly cpuSeconds: number;
  readonly peakMegabytes: number;
}

export interface Sample extends Partial<Cost> {
  readonly value: number;
  /** A digest of what the side made. Every side and round of one size must give the same. */
  readonly output?: string;
}

export interface Target {
  /** Bounds on the ratio to the peer, or on the figure itself where there is no peer. */
  readonly atLeast?: number;
  readonly atMost?: number;
}

/** One figure of Millrace's, beside a peer's from the same run where there is one. */
export interface Figure extends Target {
  readonly name: string;
  readonly unit: string;
  readonly millrace: Sample;
  readonly peer?: Sample & { readonly name: string };
  /** Millrace's, from one round at ten times the size. */
  readonly tenfold?: Sample;
}

export interface BenchmarkContext {
  /** An empty folder that is removed afterwards. */
  readonly folder: string;
  readonly rounds: number;
  /** Whether to add the round at ten times the size. */
  readonly tenfold: boolean;
  /** Whether a row of this name was asked for. */
  wants(row: string): boolean;
  note(message: string): void;
}

/** Throws if the sides' outputs disagree. */
export type Benchmark = (context: BenchmarkContext) => Promise<Figure[]>;

export function median(values: readonly number[]): number {
  return values.toSorted((left, right) => left - right)[values.length >> 1] ?? Number.NaN;
}
