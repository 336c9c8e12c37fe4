// A line chart over time. The legend gives each line's latest value, or its value under the pointer.
import { html, svg } from '../dom.ts';
import { short, time, UNKNOWN } from '../format.ts';

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [150, 40, 8, 8, 22];
const MAX_DOTS = 40;

export type Reading = readonly [atMs: number, value: number | undefined];

export interface Line {
  readonly name: string;
  /** Oldest first. */
  readonly readings: readonly Reading[];
}

export interface Chart {
  readonly title: string;
  readonly lines: readonly Line[];
  readonly fromMs: number;
  readonly toMs: number;
  readonly width: number;
  /** Readings that are further apart are not joined, and an older one is not the latest. */
  readonly gapMs?: number;
  format(value: number): string;
}

/** The next round number away from 0. */
function rounded(value: number): number {
  if (value === 0) return 0;
  const unit = 10 ** Math.floor(Math.log10(Math.abs(value)));
  return Math.sign(value) * unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= Math.abs(value)) ?? 10);
}

export function chart({ title, lines, fromMs, toMs, width, gapMs = Infinity, format }: Chart): HTMLElement {
  const known = lines.map(({ readings }) =>
    readings.flatMap(([atMs, value]) =>
      value !== undefined && Number.isFinite(value) && atMs >= fromMs ? { atMs, value } : [],
    ),
  );
  const values = known.flat().map(({ value }) => value);
  const low = rounded(Math.min(0, ...values));
  const high = rounded(Math.max(0, ...values)) || (low < 0 ? 0 : 1);
  const spanMs = Math.max(toMs - fromMs, 1);
  const x = (atMs: number): number => LEFT + ((atMs - fromMs) / spanMs) * (width - LEFT - RIGHT);
  const y = (value: number): number => TOP + ((high - value) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const clock = (atMs: number): string => (spanMs < 86_400_000 ? time(atMs).slice(11, 19) : time(atMs).slice(0, 16));
  const latest = known
    .map((points) => points.at(-1))
    .map((point) => (point && toMs - point.atMs <= gapMs ? format(point.value) : UNKNOWN));

  const grid = [low, (low + high) / 2, high].map((value) => [
    svg('line', { class: 'grid', x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
    svg('text', { x: LEFT - 7, y: y(value) + 4, 'text-anchor': 'end' }, short(value)),
  ]);
  const times = ['start', 'middle', 'end'].map((anchor, index) => {
    const atMs = fromMs + (index * spanMs) / 2;
    return svg('text', { x: x(atMs), y: HEIGHT - 4, 'text-anchor': anchor }, clock(atMs));
  });
  const paths = known.map((points, line) => {
    const pieces = points.map(({ atMs, value }, index) => {
      const joins = index > 0 && atMs - (points[index - 1]?.atMs ?? 0) <= gapMs;
      // The empty stroke makes a lone reading a dot.
      return `${joins ? 'L' : 'M'}${x(atMs).toFixed(1)} ${y(value).toFixed(1)}${joins ? '' : 'h0'}`;
    });
    const dotted = gapMs === Infinity && points.length <= MAX_DOTS ? points : [];
    const dots = dotted.map(({ atMs, value }) => svg('circle', { cx: x(atMs), cy: y(value), r: 3 }));
    return svg('g', { class: `series-${line}` }, svg('path', { class: 'line', d: pieces.join('') }), dots);
  });

  function point(event: PointerEvent): void {
    const element = event.currentTarget as SVGSVGElement;
    const box = element.getBoundingClientRect();
    const atMs = fromMs + ((((event.clientX - box.left) / box.width) * width - LEFT) / (width - LEFT - RIGHT)) * spanMs;
    const [nearest] = known.flat().sort((left, right) => Math.abs(left.atMs - atMs) - Math.abs(right.atMs - atMs));
    const at = event.type === 'pointermove' ? nearest?.atMs : undefined;
    element.querySelector('.cursor')?.setAttribute('d', at === undefined ? '' : `M${x(at)} ${TOP}V${HEIGHT - BOTTOM}`);
    element.parentElement?.querySelectorAll('b').forEach((readout, line) => {
      const value = known[line]?.find((each) => each.atMs === at)?.value;
      readout.textContent = at === undefined ? (latest[line] ?? '') : value === undefined ? UNKNOWN : format(value);
    });
  }

  const legend = lines.map(({ name }, line) =>
    html('span', { class: `key series-${line}` }, name, ' ', html('b', {}, latest[line])),
  );
  const attributes = { viewBox: `0 0 ${width} ${HEIGHT}`, role: 'img', 'aria-label': `${title} over time` };
  return html(
    'figure',
    { class: 'chart' },
    html('figcaption', {}, html('h3', {}, title), legend),
    svg(
      'svg',
      { ...attributes, onpointermove: point, onpointerleave: point },
      grid,
      times,
      paths.toReversed(),
      svg('path', { class: 'cursor' }),
    ),
  );
}
