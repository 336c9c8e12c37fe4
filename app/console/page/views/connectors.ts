import type { Overview, StepView } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { badge, empty, notice } from '../parts/states.ts';
import { snapshotTable, stepFigures } from '../parts/step.ts';
import { button, card, heading, link, links, Outcome, table, trail } from '../parts/widgets.ts';
import { addressOf, type Place } from '../place.ts';
import { call, get, live, path } from '../server.ts';

const ACTIONS = {
  Pause: { method: 'PUT', doing: 'Pausing' },
  Resume: { method: 'PUT', doing: 'Resuming' },
  Restart: { method: 'POST', doing: 'Restarting' },
} as const;

type Action = keyof typeof ACTIONS;

function connectorCard(step: StepView, act: (action: Action, name: string) => Promise<void>): HTMLElement {
  const { name, kind, type, state, error, reads, writes } = step;
  const isHeld = state === 'paused' || state === 'stopped';
  const control = (action: Action, disabled: boolean = false): HTMLElement =>
    button(action, () => act(action, name), { 'aria-label': `${action} ${name}`, disabled });
  const topics = [...reads, ...writes];
  const facts = [
    html('span', {}, type ? `${type} ${kind}` : kind),
    topics.length > 0 && html('span', {}, kind === 'source' ? 'Writes ' : 'Reads ', links('topics', topics, 3)),
    html('a', { href: addressOf('pipeline', name) }, 'Charts'),
  ];
  return html(
    'section',
    { class: 'card', 'data-key': name, 'aria-label': `Connector ${name}` },
    html(
      'header',
      {},
      html('h2', {}, link('connectors', name)),
      badge(state),
      html('div', { class: 'facts' }, facts),
      html('div', { class: 'actions' }, control(isHeld ? 'Resume' : 'Pause'), control('Restart', isHeld)),
    ),
    error && notice('bad', error),
    stepFigures(step),
    snapshotTable(step),
  );
}

/** The list has no room for every table of a database. */
function withOpenSnapshots(step: StepView): StepView {
  return { ...step, snapshots: step.snapshots.filter(({ state }) => state !== 'done') };
}

export function connectorsView({ name, signal }: Place): Child {
  const outcome = new Outcome();
  const connectors = async (): Promise<StepView[]> =>
    (await get<Overview>('/console/api/overview', signal)).steps.filter(
      ({ kind }) => kind === 'source' || kind === 'sink',
    );
  const act = (action: Action, connector: string): Promise<void> =>
    outcome.of(`${ACTIONS[action].doing} ${connector}…`, async () => {
      await call(ACTIONS[action].method, path`/connect/connectors/${connector}/${action.toLowerCase()}`);
      await region.refresh();
      const { state, error } = (await connectors()).find((each) => each.name === connector) ?? {};
      if (error) throw new Error(`${connector} is still in trouble.`);
      return `${connector} is ${state}.`;
    });
  const region = live(signal, async () => {
    const steps = (await connectors()).filter((step) => step.name === (name ?? step.name));
    const cards = steps.map((step) => connectorCard(name === undefined ? withOpenSnapshots(step) : step, act));
    if (name === undefined) {
      return cards.length > 0
        ? cards
        : empty('No connectors', 'Add a source or a sink to a pipeline file, or run CREATE SOURCE CONNECTOR in SQL.');
    }
    const config = Object.entries(await get<Record<string, string>>(path`/connect/connectors/${name}/config`, signal));
    return [
      cards,
      card(
        'Config',
        table(
          [
            ['Key', ([key]) => key, 'code'],
            ['Value', ([, value]) => value, 'code'],
          ],
          config,
        ),
      ),
    ];
  });
  return [
    heading(name === undefined ? 'Connectors' : trail('connectors', 'Connectors', name)),
    outcome.element,
    region.element,
  ];
}
