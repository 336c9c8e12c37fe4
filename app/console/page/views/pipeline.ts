import { type History, type Overview, type StepKind, totalLag } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { count, counted, rate } from '../format.ts';
import { graph } from '../parts/graph.ts';
import { badge, empty, notice, problem } from '../parts/states.ts';
import { stepPanel } from '../parts/step.ts';
import { figure, figures, heading, link } from '../parts/widgets.ts';
import { addressOf, type Place, remember } from '../place.ts';
import { get, live, path } from '../server.ts';

type Steps = Overview['steps'];

function health(steps: Steps): HTMLElement {
  const troubled = steps.filter(({ error }) => error !== undefined).length;
  const idle = steps.filter(({ state }) => state !== 'running').length;
  if (troubled > 0) return badge(`${counted(troubled, 'step')} in trouble`, 'bad');
  return idle > 0
    ? badge(`${counted(idle, 'step')} not running`, 'warning')
    : badge(`${counted(steps.length, 'step')} running`, 'good');
}

function totals(steps: Steps): HTMLElement {
  const sum = (amountOf: (step: Steps[number]) => number | undefined, kind?: StepKind): number =>
    steps.reduce((total, step) => total + (step.kind === (kind ?? step.kind) ? (amountOf(step) ?? 0) : 0), 0);
  const flow = (kind: StepKind): string =>
    rate(
      steps.some((step) => step.kind === kind && step.elsewhere)
        ? undefined
        : sum(({ latest }) => latest?.writtenPerSecond, kind),
    );
  const [rejected, late] = [sum((step) => step.skipped + step.deadLettered), sum((step) => step.late)];
  return figures(
    figure('From sources', flow('source')),
    figure('To sinks', flow('sink')),
    figure('Lag', count(totalLag(steps.filter(({ kind }) => kind !== 'source')))),
    figure('Late', count(late), late > 0 ? 'warning' : 'plain'),
    figure('Rejected', count(rejected), rejected > 0 ? 'bad' : 'plain'),
  );
}

export function pipelineView({ name, signal }: Place): Child {
  let chosen = name;
  const choose = (step: string): void => {
    chosen = step;
    remember('pipeline', step);
    void region.refresh();
  };
  const region = live(signal, async () => {
    const overview = await get<Overview>('/console/api/overview', signal);
    const { steps, pipeline = 'Pipeline', logError } = overview;
    if (steps.length === 0) {
      const editor = html('a', { href: addressOf('sql') }, 'SQL editor');
      return [
        heading(pipeline),
        empty('Nothing is running yet', 'Create a connector or a query in the ', editor, ', and it appears here.'),
      ];
    }
    chosen ??= (steps.find(({ error }) => error) ?? steps.find(({ kind }) => kind === 'query') ?? steps[0])?.name;
    const step = steps.find((each) => each.name === chosen);
    const history = step && (await get<History>(path`/console/api/steps/${step.name}/history`, signal));
    const troubles = steps.filter((each) => each.error !== undefined && each !== step).slice(0, 3);
    return [
      heading([pipeline, ' ', health(steps)], undefined, totals(steps)),
      html(
        'div',
        { class: 'stack' },
        logError && notice('warning', `Some figures are missing. ${logError}`),
        steps.some(({ elsewhere }) => elsewhere) &&
          notice(
            'plain',
            'Other instances share this pipeline. Lag is that of all, and other figures are of this one.',
          ),
        troubles.map((each) => notice('bad', link('pipeline', each.name), `: ${each.error}`)),
      ),
      graph(overview, chosen, choose),
      step && history ? stepPanel(step, history) : problem('Not found', `There is no step named ${chosen}.`),
    ];
  });
  return region.element;
}
