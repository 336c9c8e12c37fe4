import type { RegistryView } from '../../model.ts';
import { compareLines } from '../diff.ts';
import { type Child, html, show } from '../dom.ts';
import { count } from '../format.ts';
import { indented } from '../json.ts';
import { badge, empty } from '../parts/states.ts';
import { type Column, card, choice, field, filterBox, heading, link, table, trail } from '../parts/widgets.ts';
import { type Place, remember } from '../place.ts';
import { get, live, path } from '../server.ts';

const MAX_SUBJECTS = 200;
const MAX_LINES = 5000;

interface Version {
  readonly subject: string;
  readonly version: number;
  readonly id: number;
  /** Left out for Avro. */
  readonly schemaType?: string;
  readonly schema: string;
}

const COLUMNS: readonly Column<Version>[] = [
  ['Subject', ({ subject }) => link('schemas', subject), 'wide'],
  ['Format', ({ schemaType = 'AVRO' }) => badge(schemaType)],
  ['Latest version', ({ version }) => String(version), 'number'],
  ['Schema id', ({ id }) => String(id), 'number'],
];

/** An outside registry is read through the server, at the same paths. */
async function registryOf(signal: AbortSignal): Promise<{ root: string; place: string }> {
  const { url } = await get<RegistryView>('/console/api/registry', signal);
  return url
    ? { root: '/console/api/registry', place: `In the registry at ${url}.` }
    : { root: '/registry', place: 'In the built-in registry.' };
}

function linesOf({ schemaType, schema }: Version): string[] {
  return (schemaType === 'PROTOBUF' ? schema.trimEnd() : indented(schema)).split('\n');
}

function sideBySide(before: Version, after: Version): Child {
  const pairs = compareLines(linesOf(before), linesOf(after));
  const rows = pairs
    .slice(0, MAX_LINES)
    .map(([left, right]) => [
      html(right === undefined ? 'del' : 'span', { class: left === undefined && 'absent' }, left),
      html(left === undefined ? 'ins' : 'span', { class: right === undefined && 'absent' }, right),
    ]);
  return [
    html('div', { class: 'diff' }, rows),
    pairs.length > MAX_LINES &&
      html('p', { class: 'foot' }, `The first ${count(MAX_LINES)} of ${count(pairs.length)} lines.`),
  ];
}

function subjectView(subject: string, { query, signal }: Place): Child {
  const chosen = { left: query.get('left') ?? undefined, right: query.get('right') ?? undefined };
  const region = live(signal, async () => {
    const { root } = await registryOf(signal);
    const versionOf = (version: string | undefined): Promise<Version> =>
      get(root + path`/subjects/${subject}/versions/${version ?? 'latest'}`, signal);
    const versions = (await get<number[]>(root + path`/subjects/${subject}/versions`, signal)).map(String);
    const [before, after] = await Promise.all([versionOf(chosen.left ?? versions.at(-2)), versionOf(chosen.right)]);
    const rule = await get<{ compatibilityLevel: string }>(
      root + path`/config/${subject}?defaultToGlobal=true`,
      signal,
    );
    const picker = (side: 'left' | 'right', label: string, { version, id }: Version): HTMLElement => {
      const onchange = ({ target }: Event): void => {
        chosen[side] = (target as HTMLSelectElement).value;
        remember('schemas', subject, chosen);
        void region.refresh();
      };
      const options = versions.map((each) => [each, `Version ${each}`] as const);
      return html(
        'div',
        { class: 'toolbar' },
        field(label, choice(options, String(version), { onchange })),
        badge(`id ${id}`),
      );
    };
    return [
      heading(
        trail('schemas', 'Schemas', subject),
        `${after.schemaType ?? 'AVRO'}, with ${rule.compatibilityLevel} compatibility`,
      ),
      card(
        undefined,
        html('div', { class: 'sides' }, picker('left', 'Compare', before), picker('right', 'With', after)),
        sideBySide(before, after),
      ),
    ];
  });
  return region.element;
}

export function schemasView(place: Place): Child {
  const { name, query, signal } = place;
  if (name !== undefined) return subjectView(name, place);
  const prefix = filterBox('Subject starts with', query.get('prefix'), () => {
    remember('schemas', undefined, { prefix: prefix.value });
    void region.refresh();
  });
  const subtitle = html('span');
  const region = live(signal, async () => {
    const { root, place: words } = await registryOf(signal);
    show(subtitle, words);
    const route = root + path`/schemas?latestOnly=true&limit=${MAX_SUBJECTS}&subjectPrefix=${prefix.value}`;
    const latest = await get<Version[]>(route, signal);
    const foot =
      latest.length === MAX_SUBJECTS &&
      html('p', { class: 'foot' }, `The first ${MAX_SUBJECTS}. The filter finds others.`);
    if (latest.length > 0) return card(undefined, table(COLUMNS, latest), foot);
    if (prefix.value) return empty('No subject matches', 'Try a shorter filter.');
    return empty(
      'No schemas yet',
      'Topics in Avro, Protobuf or JSON Schema register theirs here. Plain JSON needs none.',
    );
  });
  return [heading('Schemas', subtitle, prefix), region.element];
}
