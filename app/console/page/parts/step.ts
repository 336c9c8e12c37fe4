// One step's figures and charts.
import type { History, Point, Snapshot, StepView } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { bytes, count, duration, rate } from '../format.ts';
import { addressOf } from '../place.ts';
import { chart, type Line } from './chart.ts';
import { highlighted } from './highlight.ts';
import { badge, notice } from './states.ts';
import { figure, figures, link, links, table } from './widgets.ts';

const SHORTEST_SPAN_MS = 30_000;
const GAP_MS = 20_000;

export function stepFigures(step: StepView): HTMLElement {
  if (step.elsewhere) {
    return figures(figure('Runs on', step.elsewhere), step.kind !== 'source' && figure('Lag', count(step.lag)));
  }
  const warned = (label: string, value: number, tone: 'bad' | 'warning'): HTMLElement =>
    figure(label, count(value), value > 0 ? tone : 'plain');
  const computes = step.kind === 'query' || step.kind === 'job';
  return figures(
    figure('Read', count(step.read)),
    figure('Written', count(step.written)),
    step.kind !== 'source' && figure('Lag', count(step.lag)),
    computes && [warned('Late', step.late, 'warning'), warned('No match in join', step.unmatched, 'warning')],
    step.onError === 'skip' && warned('Skipped', step.skipped, 'bad'),
    step.onError === 'deadLetter' && warned('Dead-lettered', step.deadLettered, 'bad'),
    computes && figure('State on disk', bytes(step.stateBytes)),
    step.retainedLogBytes !== undefined && figure('Retained WAL', bytes(step.retainedLogBytes)),
  );
}

function progressOf({ table: name, state, rows, estimatedRows }: Snapshot): HTMLElement {
  // An estimate can be too low, and only the end of the copy fills the bar.
  const part = state === 'waiting' ? 0 : estimatedRows ? Math.min(rows / estimatedRows, 0.99) : undefined;
  return html('progress', { max: 1, value: state === 'done' ? 1 : part, 'aria-label': `Snapshot of ${name}` });
}

export function snapshotTable({ snapshots }: StepView): Child {
  if (snapshots.length === 0) return undefined;
  const rowsOf = ({ rows, estimatedRows, state }: Snapshot): string =>
    count(rows) + (estimatedRows && state !== 'done' ? ` of about ${count(estimatedRows)}` : '');
  return table<Snapshot>(
    [
      ['Table', (each) => each.table],
      ['Snapshot', ({ state }) => badge(state)],
      ['Progress', progressOf, 'wide'],
      ['Rows copied in this run', rowsOf, 'number'],
    ],
    snapshots.toSorted((left, right) => Number(left.state === 'done') - Number(right.state === 'done')),
  );
}

function stepCharts({ kind }: StepView, { nowMs, spanMs, points }: History): HTMLElement {
  const fromMs = Math.max(nowMs - spanMs, Math.min(points[0]?.atMs ?? nowMs, nowMs - SHORTEST_SPAN_MS));
  const line = (name: string, field: keyof Point): Line => ({
    name,
    readings: points.map((each) => [each.atMs, each[field]]),
  });
  const draw = (title: string, format: (value: number) => string, ...lines: Line[]): HTMLElement =>
    chart({ title, format, lines, fromMs, toMs: nowMs, width: kind === 'source' ? 420 : 310, gapMs: GAP_MS });
  return html(
    'div',
    { class: 'charts' },
    draw('Throughput', rate, line('read', 'readPerSecond'), line('written', 'writtenPerSecond')),
    kind !== 'source' && draw('Lag', count, line('records', 'lag')),
    draw('Latency', duration, line('in step', 'latencyMs'), line('commit', 'commitMs')),
    html(
      'div',
      { class: 'errors' },
      draw('Errors', rate, line('rejected', 'rejectedPerSecond'), line('late', 'latePerSecond')),
    ),
  );
}

export function stepPanel(step: StepView, history: History): HTMLElement {
  const { name, label, kind, state, reads, writes } = step;
  const facts = [
    reads.length > 0 && html('span', {}, 'Reads ', links('topics', reads)),
    writes.length > 0 && html('span', {}, 'Writes ', links('topics', writes)),
    kind !== 'source' && html('span', {}, 'Group ', link('groups', step.groupId)),
    step.onError === 'deadLetter' && html('a', { href: addressOf('dead-letters', name) }, 'Dead letters'),
    (kind === 'source' || kind === 'sink') && html('a', { href: addressOf('connectors', name) }, 'Connector'),
  ];
  return html(
    'section',
    { class: 'card', 'aria-label': `Step ${label}` },
    html('header', {}, html('h2', {}, label), badge(state), html('div', { class: 'facts' }, facts)),
    step.error && notice('bad', step.error),
    stepFigures(step),
    !step.elsewhere && stepCharts(step, history),
    snapshotTable(step),
    step.sql && html('pre', { class: 'source-text' }, highlighted(step.sql, new Set())),
  );
}
