import type { WriteFormat } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { choice, field, Outcome } from '../parts/widgets.ts';
import { addressOf } from '../place.ts';
import { call, path } from '../server.ts';

const FORMATS: readonly (readonly [WriteFormat, string])[] = [
  ['json', 'JSON'],
  ['text', 'Text'],
  ['schema', 'JSON, by the latest schema'],
  ['base64', 'Bytes, in base64'],
  ['null', 'Null'],
];

function headersOf(text: string): { key: string; value: string }[] {
  return text
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map((line) => {
      const [, key, value = ''] = /^([^:]+): ?(.*)$/.exec(line) ?? [];
      if (key === undefined) throw new Error(`Write each header as name: value. "${line}" is not.`);
      return { key, value };
    });
}

export function produceView(topic: string): Child {
  const area = (rows: number, placeholder: string): HTMLTextAreaElement =>
    html('textarea', { rows, placeholder, spellcheck: 'false' });
  const [key, value, headers] = [area(1, 'Leave it empty for no key'), area(8, '{"id": 1}'), area(2, 'name: value')];
  const [keyFormat, valueFormat] = [choice(FORMATS, 'json'), choice(FORMATS, 'json')];
  const partition = html('input', { type: 'number', min: 0, placeholder: 'by key' });
  const outcome = new Outcome();

  async function produce(): Promise<Child> {
    const written = await call<{ partition: number; offset: number }>(
      'POST',
      path`/console/api/topics/${topic}/records`,
      {
        key: { format: key.value === '' ? 'null' : keyFormat.value, text: key.value },
        value: { format: valueFormat.value, text: value.value },
        headers: headersOf(headers.value),
        partition: partition.value === '' ? undefined : Number(partition.value),
      },
    );
    const href = addressOf('topics', topic, { start: 'offset', partition: written.partition, offset: written.offset });
    return ['Written to ', html('a', { href }, `partition ${written.partition} at offset ${written.offset}`), '.'];
  }

  const onsubmit = (event: Event): void => {
    event.preventDefault();
    void outcome.of('Writing…', produce);
  };
  return html(
    'form',
    { class: 'card form', onsubmit },
    [field('Key', key), field('Key format', keyFormat)],
    [field('Value', value), field('Value format', valueFormat)],
    [field('Headers', headers), field('Partition', partition)],
    html(
      'div',
      { class: 'stack' },
      html('div', {}, html('button', { class: 'primary' }, 'Produce record')),
      outcome.element,
    ),
  );
}
