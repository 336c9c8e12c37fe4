import type { ClusterView } from '../../model.ts';
import type { Child } from '../dom.ts';
import { bytes, count, UNKNOWN } from '../format.ts';
import { badge } from '../parts/states.ts';
import { type Column, card, figure, figures, heading, table } from '../parts/widgets.ts';
import type { Place } from '../place.ts';
import { get, live } from '../server.ts';

const LOW_DISK = 0.1;

const COLUMNS: readonly Column<ClusterView['brokers'][number]>[] = [
  [
    'Broker',
    ({ nodeId, controller, address }) => [
      `${nodeId} `,
      address === undefined ? badge('down', 'bad') : controller && badge('controller'),
    ],
  ],
  ['Address', ({ address }) => address ?? UNKNOWN, 'code'],
  ['Leads', ({ leaders }) => count(leaders), 'number'],
  ['Replicas', ({ replicas }) => count(replicas), 'number'],
  ['Out of sync', ({ outOfSync }) => (outOfSync > 0 ? badge(count(outOfSync), 'bad') : '0'), 'number'],
];

export function brokersView({ signal }: Place): Child {
  return live(signal, async () => {
    const cluster = await get<ClusterView>('/console/api/cluster', signal);
    const { clusterId, brokers, partitions, underReplicated, offline, logBytes, disk } = cluster;
    const summary = figures(
      figure('Brokers up', count(brokers.filter(({ address }) => address !== undefined).length)),
      figure('Partitions', count(partitions)),
      figure('Under-replicated', count(underReplicated), underReplicated > 0 ? 'bad' : 'plain'),
      figure('Offline', count(offline), offline > 0 ? 'bad' : 'plain'),
      logBytes !== undefined && figure('Log on this broker', bytes(logBytes)),
      disk &&
        figure(
          `Free of ${bytes(disk.sizeBytes)}`,
          bytes(disk.availableBytes),
          disk.availableBytes < LOW_DISK * disk.sizeBytes ? 'bad' : 'plain',
        ),
    );
    return [
      heading('Brokers', clusterId ? `Cluster ${clusterId}` : undefined),
      card(undefined, summary),
      card(undefined, table(COLUMNS, brokers)),
    ];
  }).element;
}
