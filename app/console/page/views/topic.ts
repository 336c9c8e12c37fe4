import type { PartitionView, Setting, TopicDetail } from '../../model.ts';
import { type Child, html } from '../dom.ts';
import { bytes, count, UNKNOWN } from '../format.ts';
import { badge } from '../parts/states.ts';
import { type Column, card, heading, table, trail } from '../parts/widgets.ts';
import { addressOf, type Place } from '../place.ts';
import { get, live, path } from '../server.ts';
import { produceView } from './produce.ts';
import { recordsView } from './records.ts';

const TABS = ['Records', 'Partitions', 'Config', 'Produce'];

const PARTITION_COLUMNS: readonly Column<PartitionView>[] = [
  ['Partition', ({ partition }) => String(partition)],
  ['Leader', ({ leader }) => (leader < 0 ? badge('none', 'bad') : `broker ${leader}`)],
  [
    'Replicas',
    ({ replicas, inSyncReplicas }) =>
      replicas.map((id) => [
        inSyncReplicas.includes(id) ? badge(`broker ${id}`, 'good') : badge(`broker ${id}, behind`, 'bad'),
        ' ',
      ]),
    'wide',
  ],
  ['First offset', ({ startOffset }) => count(startOffset), 'number'],
  ['End offset', ({ endOffset }) => count(endOffset), 'number'],
  ['Size', ({ sizeBytes }) => bytes(sizeBytes), 'number'],
];

const SETTING_COLUMNS: readonly Column<Setting>[] = [
  ['Setting', ({ name }) => name, 'code'],
  ['Value', ({ value }) => value ?? UNKNOWN, 'code'],
  ['Set by', ({ source }) => (source === 'topic' ? badge(source, 'good') : html('span', { class: 'muted' }, source))],
];

export function topicView(topic: string, place: Place): Child {
  const { query, signal } = place;
  const tab = TABS.find((each) => each.toLowerCase() === query.get('tab')) ?? 'Records';
  const tabs = TABS.map((each) => {
    const href = addressOf('topics', topic, { tab: each.toLowerCase() });
    return html('a', { href, 'aria-current': each === tab && 'page' }, each);
  });
  const described = async (): Promise<Child> => {
    const { partitions, settings } = await get<TopicDetail>(path`/console/api/topics/${topic}`, signal);
    const ownFirst = settings.toSorted(
      (left, right) => Number(right.source === 'topic') - Number(left.source === 'topic'),
    );
    return card(undefined, tab === 'Config' ? table(SETTING_COLUMNS, ownFirst) : table(PARTITION_COLUMNS, partitions));
  };
  return [
    heading(trail('topics', 'Topics', topic)),
    html('nav', { class: 'tabs', 'aria-label': 'Topic' }, tabs),
    tab === 'Records'
      ? recordsView(topic, place)
      : tab === 'Produce'
        ? produceView(topic)
        : live(signal, described).element,
  ];
}
