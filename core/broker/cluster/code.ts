// All that only a broker of a cluster needs. `loadClusterCode` is the way to it.
export { Replication } from '../replication/replication.ts';
export { Cluster } from './cluster.ts';
export { clusterIdFor, enrol, patiently } from './founding.ts';
export { Mirror } from './mirror.ts';
export { Session } from './session.ts';
