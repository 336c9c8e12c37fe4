import type { Listing, TopicSummary } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { bytes, count } from '../format.ts';
import { badge, empty } from '../parts/states.ts';
import { type Column, card, filterBox, heading, link, table } from '../parts/widgets.ts';
import { type Place, remember } from '../place.ts';
import { get, live, path } from '../server.ts';
import { topicView } from './topic.ts';

function replicationOf({ offline, underReplicated }: TopicSummary): HTMLElement {
  if (offline > 0) return badge(`${count(offline)} offline`, 'bad');
  return underReplicated > 0
    ? badge(`${count(underReplicated)} under-replicated`, 'warning')
    : badge('in sync', 'good');
}

const COLUMNS: readonly Column<TopicSummary>[] = [
  ['Topic', ({ topic, internal }) => [link('topics', topic), ' ', internal && badge('internal')], 'wide'],
  ['Replication', replicationOf],
  ['Partitions', ({ partitions }) => count(partitions), 'number'],
  ['Replicas', ({ replicas }) => count(replicas), 'number'],
  ['Offsets held', ({ offsets }) => count(offsets), 'number'],
  ['Size', ({ sizeBytes }) => bytes(sizeBytes), 'number'],
];

export function topicsView(place: Place): Child {
  const { name, query, signal } = place;
  if (name !== undefined) return topicView(name, place);
  const changed = (): void => {
    remember('topics', undefined, { match: match.value, internal: internal.checked ? 'true' : undefined });
    void region.refresh();
  };
  const match = filterBox('Filter topics', query.get('match'), changed);
  const internal = html('input', { type: 'checkbox', checked: query.has('internal'), onchange: changed });
  const region = live(signal, async () => {
    const route = path`/console/api/topics?match=${match.value}&internal=${internal.checked}`;
    const { items, total } = await get<Listing<TopicSummary>>(route, signal);
    if (total > 0) return card(undefined, table(COLUMNS, items, total));
    if (match.value) return empty('No topic matches', 'Try a shorter filter, or show internal topics too.');
    return empty('No topics yet', 'A source, a SQL statement or any Kafka producer makes one.');
  });
  return [
    heading('Topics', undefined, html('label', { class: 'check' }, internal, 'Internal topics'), match),
    region.element,
  ];
}
