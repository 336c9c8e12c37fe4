import type { Figure, Sample } from './benchmark.ts';

function shown(value: number): string {
  return value.toLocaleString('en-US', value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

export function ratioOf({ millrace, peer }: Figure): number | undefined {
  return peer && millrace.value / peer.value;
}

function sampleLine(side: string, unit: string, { value, cpuSeconds, peakMegabytes }: Sample): string {
  const cost =
    cpuSeconds === undefined ? '' : `, ${shown(cpuSeconds)} CPU seconds, peak ${shown(peakMegabytes ?? 0)} MB`;
  return `      ${side}: ${shown(value)} ${unit}${cost}`;
}

export function describeFigure(figure: Figure): string[] {
  const { name, unit, millrace, peer, tenfold, atLeast, atMost } = figure;
  const judged = ratioOf(figure) ?? millrace.value;
  const bound = atLeast === undefined ? `at most ${atMost}` : `at least ${atLeast}`;
  const isMet = judged >= (atLeast ?? judged) && judged <= (atMost ?? judged);
  const verdict = atLeast === undefined && atMost === undefined ? '' : ` (${bound}: ${isMet ? 'met' : 'MISSED'})`;
  return [
    `  ${name}${peer ? `: ratio ${shown(judged)}` : ''}${verdict}`,
    sampleLine('Millrace', unit, millrace),
    ...(peer ? [sampleLine(peer.name, unit, peer)] : []),
    ...(tenfold ? [sampleLine('Millrace at ten times the size', unit, tenfold)] : []),
  ];
}
