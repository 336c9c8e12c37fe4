import type { LetterPage, LetterQueue, LetterView } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { count, counted } from '../format.ts';
import { datumBlock, preview } from '../parts/datum.ts';
import { badge, confirmed, empty } from '../parts/states.ts';
import { button, type Column, card, heading, link, Outcome, table, trail } from '../parts/widgets.ts';
import { addressOf, type Place } from '../place.ts';
import { call, get, live, path, Refusal } from '../server.ts';

const NEEDS_OVERWRITE = 40901;

const COLUMNS: readonly Column<LetterQueue>[] = [
  ['Step', ({ step }) => link('dead-letters', step)],
  ['Kind', ({ kind }) => kind],
  ['Topic', ({ topic }) => link('topics', topic), 'wide'],
  ['Waiting', ({ pending }) => (pending > 0 ? badge(count(pending), 'bad') : '0'), 'number'],
];

function originOf({ origin }: LetterView): Child {
  const words = Object.entries(origin)
    .map(([name, value]) => `${name} ${value}`)
    .join(', ');
  const { topic, partition, offset } = origin;
  if (topic === undefined) return words;
  return html('a', { href: addressOf('topics', String(topic), { start: 'offset', partition, offset }) }, words);
}

function letterRow(letter: LetterView): HTMLElement {
  const { offset, code, error, key, value } = letter;
  return html(
    'details',
    { class: 'letter', 'data-key': offset },
    html(
      'summary',
      {},
      html('span', {}, badge(code, 'bad')),
      html('span', {}, error),
      html('code', {}, preview(value)),
    ),
    html(
      'div',
      { class: 'opened' },
      html('p', {}, 'From ', originOf(letter)),
      key && datumBlock('Key', key),
      datumBlock('Value', value),
    ),
  );
}

async function replay(step: string): Promise<Child> {
  const send = (overwrite: boolean): Promise<{ replayed: number }> =>
    call('POST', path`/console/api/dead-letters/${step}/replay`, { overwrite });
  const result = await send(false).catch(async (error: unknown) => {
    if (!(error instanceof Refusal) || error.code !== NEEDS_OVERWRITE) throw error;
    return (await confirmed('Overwrite newer rows?', error.message, 'Overwrite')) ? send(true) : undefined;
  });
  return result && `${step} was given ${counted(result.replayed, 'dead letter')}. Any that fail again come back here.`;
}

function lettersView(step: string, signal: AbortSignal): Child {
  const outcome = new Outcome();
  const effect = `${step} commits, starts again, and takes all its waiting letters before new records.`;
  const start = async (): Promise<void> => {
    if (!(await confirmed('Replay the dead letters?', effect, 'Replay'))) return;
    await outcome.of('Replaying…', () => replay(step).finally(region.refresh));
  };
  const replayButton = button('Replay all', start, { class: 'primary', disabled: true });
  const region = live(signal, async () => {
    const { letters, more } = await get<LetterPage>(path`/console/api/dead-letters/${step}`, signal);
    replayButton.disabled = letters.length === 0;
    if (letters.length === 0) return empty('Nothing is waiting', `${step} has no dead letters to replay.`);
    const foot = more
      ? `The oldest ${letters.length}. The topic of dead letters has them all.`
      : `${counted(letters.length, 'letter')}.`;
    return card(undefined, html('div', {}, letters.map(letterRow)), html('p', { class: 'foot' }, foot));
  });
  return [
    heading(trail('dead-letters', 'Dead letters', step), undefined, replayButton),
    outcome.element,
    region.element,
  ];
}

export function deadLettersView({ name, signal }: Place): Child {
  if (name !== undefined) return lettersView(name, signal);
  const region = live(signal, async () => {
    const queues = await get<LetterQueue[]>('/console/api/dead-letters', signal);
    if (queues.length > 0)
      return card(
        undefined,
        table(
          COLUMNS,
          queues.toSorted((left, right) => right.pending - left.pending),
        ),
      );
    return empty(
      'No step keeps dead letters',
      'With ',
      html('code', {}, 'onError: deadLetter'),
      ', a step sets bad records aside and goes on.',
    );
  });
  return [heading('Dead letters', 'Records that a step rejected, with their bytes, origin and error.'), region.element];
}
