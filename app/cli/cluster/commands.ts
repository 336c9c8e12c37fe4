// Only the flags are declared here. Each command's code loads when it is called, which keeps start-up short.
import { type Command, InvalidArgumentError } from 'commander';
import { clientCommand, integerFrom, withIdleFlags, withOlderNames } from '../kafka/flags.ts';
import { parsePath, parsePort } from '../pipeline-commands.ts';

function parseElectionType(text: string): string {
  if (/^(preferred|unclean)$/i.test(text)) return text.toLowerCase();
  throw new InvalidArgumentError('Write preferred or unclean.');
}

function addReassignPartitions(program: Command): void {
  const command = clientCommand(program, 'reassign-partitions', 'move partitions, or change their number of replicas', {
    brokerListIsBootstrap: false,
  })
    .option('--generate', 'propose a plan, and change nothing')
    .option('--execute', 'begin the moves of a plan')
    .option('--verify', 'show how far a plan is, and remove its throttles once it is done')
    .option('--cancel', 'end the moves of a plan, and keep the old replicas')
    .option('--list', 'show the moves under way')
    .option('--topics-to-move-json-file <file>', 'with --generate: {"version":1,"topics":[{"topic":"orders"}]}')
    .option('--broker-list <ids>', 'with --generate: the brokers to use, such as 1,2,3')
    .option('--replication-factor <count>', "with --generate: in place of each topic's own", integerFrom(1))
    .option('--disable-rack-aware', 'with --generate: ignore racks')
    .option('--reassignment-json-file <file>', 'the plan')
    .option('--throttle <bytes>', 'with --execute: the most that a broker copies in a second', integerFrom(1))
    .option('--additional', 'with --execute: although other moves are under way')
    .option('--disallow-replication-factor-change', 'with --execute: refuse a plan that changes it')
    .option('--preserve-throttles', 'with --verify or --cancel: leave the throttles')
    .action(async (flags) => (await import('./reassign-partitions.ts')).reassignPartitions(flags));
  withIdleFlags(command, ['--replica-alter-log-dirs-throttle <bytes>', '--timeout <ms>']);
}

function addLeaderElection(program: Command): void {
  const command = clientCommand(program, 'leader-election', 'choose new leaders for partitions')
    .requiredOption('--election-type <type>', 'preferred, or unclean, which can lose records', parseElectionType)
    .option('--all-topic-partitions', 'every partition that needs it')
    .option('--topic <name>', 'with --partition: one partition')
    .option('--partition <number>', 'with --topic', integerFrom(0))
    .option('--path-to-json-file <file>', '{"partitions":[{"topic":"orders","partition":0}]}')
    .action(async (flags) => (await import('./leader-election.ts')).leaderElection(flags));
  withOlderNames(command, { 'admin.config': 'command-config' });
}

export function addClusterCommands(program: Command): void {
  addReassignPartitions(program);
  addLeaderElection(program);
  clientCommand(program, 'cluster', 'show the brokers, the controller, and the health of the partitions').action(
    async (flags) => (await import('./overview.ts')).showCluster(flags),
  );
  program
    .command('local-cluster')
    .description('start etcd and three brokers on this machine, to try replication')
    .option('--data <dir>', 'folder of all their data', parsePath, '.millrace/cluster')
    .option('--port <port>', 'of the first broker; the others take the next two. 0 takes free ones', parsePort, 9092)
    .action(async (flags) => (await import('./local-cluster.ts')).localCluster(flags));
}
