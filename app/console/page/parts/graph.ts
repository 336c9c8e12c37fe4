import type { Overview, TopicNode } from '../../model.ts';
import { html, svg } from '../dom.ts';
import { bytes, count, counted, rate, short } from '../format.ts';
import { layOut, type Spot } from '../layout.ts';
import { addressOf } from '../place.ts';
import { toneOf } from './states.ts';

type Step = Overview['steps'][number];

const STEP = { width: 184, height: 96 };
const TOPIC = { width: 124, height: 44 };
/** More topics than this between the same steps are drawn as one. */
const MAX_ALIKE = 4;
const SMALLEST_SCALE = 0.8;

interface Bundle {
  readonly id: string;
  readonly topics: readonly TopicNode[];
  readonly writers: readonly Step[];
  readonly readers: readonly Step[];
}

function bundlesOf({ steps, topics }: Overview): Bundle[] {
  const alike = new Map<string, Bundle[]>();
  for (const node of topics) {
    const writers = steps.filter(({ writes }) => writes.includes(node.topic));
    const readers = steps.filter(({ reads }) => reads.includes(node.topic));
    const ends = JSON.stringify([writers, readers].map((side) => side.map(({ name }) => name)));
    const bundles = alike.get(ends) ?? [];
    bundles.push({ id: `topic ${node.topic}`, topics: [node], writers, readers });
    alike.set(ends, bundles);
  }
  return [...alike.values()].flatMap((bundles) =>
    bundles[0] && bundles.length > MAX_ALIKE
      ? { ...bundles[0], topics: bundles.flatMap((each) => each.topics) }
      : bundles,
  );
}

/** Names that differ often differ at the end, so the middle goes. */
function fitted(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length / 2 - 1)}…${text.slice(-length / 2)}`;
}

function curve(route: readonly Spot[]): string {
  const pieces = route.map(({ x, y }, index) => {
    const before = route[index - 1];
    return before ? `C${(before.x + x) / 2} ${before.y} ${(before.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
  });
  return pieces.join('');
}

/** A source has no lag in the log. */
function backlogOf({ kind, lag, read, retainedLogBytes, elsewhere }: Step): [title: string, value: string] {
  if (kind !== 'source') return ['lag', short(lag)];
  return retainedLogBytes === undefined
    ? ['read', short(elsewhere ? undefined : read)]
    : ['WAL', bytes(retainedLogBytes).replace(/\.\d /, ' ')];
}

function stepBox(step: Step, isChosen: boolean, choose: (name: string) => void): SVGElement {
  const { name, label, kind, type, state, latest, lag, elsewhere } = step;
  const rejected = elsewhere ? undefined : step.skipped + step.deadLettered;
  const detail = elsewhere ? 'elsewhere' : type;
  const cell = (index: number, title: string, value: string, tone?: string | false): SVGElement[] => [
    svg('text', { class: `value ${tone || ''}`, x: 14 + index * 58, y: 69 }, value),
    svg('text', { class: 'caption', x: 14 + index * 58, y: 84 }, title),
  ];
  const onclick = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    choose(name);
  };
  const summary = `${kind} ${label}, ${state}${elsewhere ? ` on ${elsewhere}` : ''}, ${rate(latest?.readPerSecond)}, lag ${count(lag)}, ${count(rejected)} rejected`;
  const attributes = { href: addressOf('pipeline', name), 'aria-label': summary, 'aria-current': isChosen && 'true' };
  return svg(
    'a',
    { ...attributes, class: `step ${kind} is-${toneOf(state)}`, onclick },
    svg('title', {}, step.error ?? summary),
    svg('rect', { class: 'box', ...STEP, rx: 10 }),
    svg(
      'text',
      { class: 'kind', x: 14, y: 22 },
      state === 'running' && detail ? fitted(`${kind} · ${detail}`, 22) : kind,
    ),
    state !== 'running' && svg('text', { class: 'status', x: STEP.width - 26, y: 22, 'text-anchor': 'end' }, state),
    svg('circle', { class: 'status', cx: STEP.width - 16, cy: 18, r: 4 }),
    svg('text', { class: 'title', x: 14, y: 42 }, fitted(label, 18)),
    cell(0, 'rate', rate(latest?.readPerSecond)),
    cell(1, ...backlogOf(step)),
    cell(2, 'rejected', short(rejected), Boolean(rejected) && 'bad'),
  );
}

function topicBox({ topics }: Bundle): SVGElement {
  const only = topics.length === 1 ? topics[0] : undefined;
  const title = only?.topic ?? counted(topics.length, 'topic');
  const partitions = topics.reduce((sum, each) => sum + (each.partitions ?? 0), 0);
  const caption = [only?.kind, partitions > 0 && counted(partitions, 'partition')].filter(Boolean).join(' · ');
  return svg(
    'a',
    { href: addressOf('topics', only?.topic), class: 'topic', 'aria-label': `topic ${title}` },
    svg('title', {}, title),
    svg('rect', { class: 'box', ...TOPIC, rx: TOPIC.height / 2 }),
    svg('text', { class: 'title', x: TOPIC.width / 2, y: 20, 'text-anchor': 'middle' }, fitted(title, 16)),
    svg('text', { class: 'caption', x: TOPIC.width / 2, y: 34, 'text-anchor': 'middle' }, caption),
  );
}

export function graph(overview: Overview, chosen: string | undefined, choose: (name: string) => void): HTMLElement {
  const bundles = bundlesOf(overview);
  const boxes = [
    ...overview.steps.map((step) => ({ id: step.name, ...STEP, drawn: stepBox(step, step.name === chosen, choose) })),
    ...bundles.map((bundle) => ({ id: bundle.id, ...TOPIC, drawn: topicBox(bundle) })),
  ];
  const links = bundles.flatMap(({ id, writers, readers }) => {
    const isFed =
      writers.length === 0 || writers.some(({ latest, elsewhere }) => elsewhere || latest?.writtenPerSecond);
    return [
      ...writers.map(({ name, latest }) => ({ from: name, to: id, flows: Boolean(latest?.writtenPerSecond) })),
      ...readers.map(({ name, latest }) => ({ from: id, to: name, flows: isFed && Boolean(latest?.readPerSecond) })),
    ];
  });
  // Where arrows meet, one that flows is drawn on top.
  const drawingOrder = [...links.keys()].sort(
    (left, right) => Number(links[left]?.flows) - Number(links[right]?.flows),
  );
  const { width, height, corners, routes } = layOut(boxes, links);
  const edges = drawingOrder.map((index) => {
    const route = routes[index] ?? [];
    const { x = 0, y = 0 } = route.at(-1) ?? {};
    const head = svg('path', { class: 'head', d: `M${x} ${y}l-7 -4v8z` });
    return svg('g', { class: links[index]?.flows ? 'edge flows' : 'edge' }, svg('path', { d: curve(route) }), head);
  });
  // Tab follows the data: column by column.
  const nodes = boxes
    .map(({ id, drawn }) => ({ id, drawn, x: 0, y: 0, ...corners.get(id) }))
    .sort((left, right) => left.x - right.x || left.y - right.y)
    .map(({ id, drawn, x, y }) => svg('g', { 'data-key': id, transform: `translate(${x} ${y})` }, drawn));
  const scale = Math.min(
    1,
    Math.max(SMALLEST_SCALE, ((document.querySelector('main > div')?.clientWidth ?? width) - 28) / width),
  );
  const size = { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale };
  return html(
    'div',
    { class: 'card graph' },
    svg('svg', { ...size, role: 'group', 'aria-label': 'The pipeline' }, edges, nodes),
  );
}
