import { type GroupDetail, type GroupSummary, type Listing, type PartitionLag, totalLag } from '../../model.ts';
import type { Child } from '../dom.ts';
import { count, UNKNOWN } from '../format.ts';
import { badge, empty } from '../parts/states.ts';
import { type Column, card, figure, figures, filterBox, heading, link, links, table, trail } from '../parts/widgets.ts';
import { type Place, remember } from '../place.ts';
import { get, live, path } from '../server.ts';

const GROUP_COLUMNS: readonly Column<GroupSummary>[] = [
  ['Group', ({ groupId }) => link('groups', groupId)],
  ['State', ({ state }) => badge(state)],
  ['Topics', ({ topics }) => links('topics', topics, 3), 'wide'],
  ['Lag', ({ lag }) => count(lag), 'number'],
];

const PARTITION_COLUMNS: readonly Column<PartitionLag>[] = [
  ['Topic', ({ topic }) => link('topics', topic), 'wide'],
  ['Partition', ({ partition }) => String(partition), 'number'],
  ['Committed offset', ({ offset }) => count(offset), 'number'],
  ['End offset', ({ endOffset }) => (endOffset === undefined ? badge('no leader', 'bad') : count(endOffset)), 'number'],
  ['Lag', ({ lag }) => count(lag), 'number'],
];

const MEMBER_COLUMNS: readonly Column<GroupDetail['members'][number]>[] = [
  ['Member', ({ memberId }) => memberId, 'code'],
  ['Client', ({ clientId }) => clientId],
  ['Host', ({ clientHost }) => clientHost],
  ['Partitions', ({ partitions }) => count(partitions), 'number'],
];

function details({ state, assignor, members, partitions }: GroupDetail): Child {
  const noMembers = empty(
    'No members',
    'Its consumers have stopped, or choose their partitions themselves, as a sink does.',
  );
  return [
    card(
      undefined,
      figures(
        figure('State', state),
        figure('Lag', count(totalLag(partitions))),
        figure('Members', count(members.length)),
        figure('Assignor', assignor || UNKNOWN),
      ),
    ),
    card(
      'Offsets',
      partitions.length > 0
        ? table(PARTITION_COLUMNS, partitions)
        : empty('No offsets', 'The group has committed none.'),
    ),
    card('Members', members.length > 0 ? table(MEMBER_COLUMNS, members) : noMembers),
  ];
}

export function groupsView({ name, query, signal }: Place): Child {
  if (name !== undefined) {
    const group = live(signal, async () => details(await get(path`/console/api/group?id=${name}`, signal)));
    return [heading(trail('groups', 'Groups', name)), group.element];
  }
  const match = filterBox('Filter groups', query.get('match'), () => {
    remember('groups', undefined, { match: match.value });
    void region.refresh();
  });
  const region = live(signal, async () => {
    const { items, total } = await get<Listing<GroupSummary>>(path`/console/api/groups?match=${match.value}`, signal);
    if (total > 0) return card(undefined, table(GROUP_COLUMNS, items, total));
    if (match.value) return empty('No group matches', 'Try a shorter filter.');
    return empty('No groups yet', 'A group appears when a consumer joins it or commits an offset.');
  });
  return [heading('Groups', 'Lag counts the committed records that a group has yet to read.', match), region.element];
}
