// Deliberate bugs. Each is applied to a scratch copy of the product, and some seed must then fail.
import type { Edit } from './harness/bundle.ts';
import type { ScenarioName } from './plan.ts';

export interface Mutant {
  readonly name: string;
  readonly scenario: ScenarioName;
  /** The kinds of failure that count as catching it. A crash that the edit itself causes proves nothing. */
  readonly breaks: RegExp;
  readonly edits: readonly Edit[];
}

const LOSS = /^(lost write|torn transaction|offset with two values|skipped record|lost copy)/;
const WRONG_OUTPUT = /^(duplicate|wrong state)/;

export const MUTANTS: readonly Mutant[] = [
  {
    name: 'skip the sync of the journal',
    scenario: 'broker',
    breaks: LOSS,
    edits: [{ file: 'core/storage/syncer.ts', find: 'return journal.sync();', replace: 'return;' }],
  },
  {
    name: 'skip the sync of a large append',
    scenario: 'broker',
    breaks: LOSS,
    edits: [{ file: 'core/storage/syncer.ts', find: 'await entry.source.sync();', replace: ';' }],
  },
  {
    name: "skip the sync of a new file's folder",
    scenario: 'broker',
    breaks: LOSS,
    edits: [{ file: 'core/storage/files.ts', find: 'if (!this.#hasDurableName)', replace: 'if (false)' }],
  },
  {
    name: 'carry on after a failed sync',
    scenario: 'broker',
    breaks: LOSS,
    edits: [{ file: 'core/storage/files.ts', find: `this.fail(\`sync \${path}\`, cause);`, replace: '' }],
  },
  {
    name: 'serve a batch without checking its checksum',
    scenario: 'broker',
    breaks: /^(altered record|corruption served)/,
    edits: [{ file: 'core/storage/batch-cursor.ts', find: '!hasValidChecksum(this.#window, start)', replace: 'false' }],
  },
  {
    name: 'skip epoch fencing',
    scenario: 'broker',
    breaks: /^(zombie|aborted read|uncommitted read|torn transaction|lost write)/,
    edits: [
      {
        file: 'core/broker/transactions/steps.ts',
        find: 'state.producerEpoch !== producer.producerEpoch) throw fenced();',
        replace: 'false) throw fenced();',
      },
      { file: 'core/storage/producer-state.ts', find: 'if (epoch >= producer.epoch) return;', replace: 'return;' },
    ],
  },
  {
    name: "skip the group's fencing of offsets",
    scenario: 'broker',
    breaks: /^duplicate copy/,
    edits: [
      {
        file: 'core/broker/apis/offset-commit.ts',
        find: 'coordinator.commit(request, commits, {',
        replace: "coordinator.commit({ ...request, generationId: -1, memberId: '', groupInstanceId: null }, commits, {",
      },
    ],
  },
  {
    name: 'skip the duplicate check',
    scenario: 'broker',
    breaks: /^duplicate/,
    edits: [
      {
        file: 'core/storage/producer-state.ts',
        find: 'if (original) return original;',
        replace: 'if (original) return undefined;',
      },
    ],
  },
  {
    name: 'skip the list of aborted transactions',
    scenario: 'broker',
    breaks: /^aborted read/,
    edits: [{ file: 'core/broker/apis/fetch.ts', find: 'isCommitted ? aborted : null', replace: 'null' }],
  },
  {
    name: 'read past the last stable offset',
    scenario: 'broker',
    breaks: /^(uncommitted|aborted) read/,
    edits: [
      {
        file: 'core/storage/partition.ts',
        find: 'isCommitted ? this.lastStableOffset :',
        replace: 'isCommitted ? this.highWatermark :',
      },
    ],
  },
  {
    name: 'skip the markers of a recovered decision',
    scenario: 'broker',
    breaks:
      /^(no progress: .*(transaction-watcher has not|UNSTABLE_OFFSET_COMMIT)|torn transaction|lost write|aborted read)/,
    edits: [
      {
        file: 'core/broker/transactions/coordinator.ts',
        find: 'if (state) this.#entries.set(id, { state,',
        replace: 'if (state) this.#entries.set(id, { state: isCompleting(state) ? steps.complete(state, 0) : state,',
      },
    ],
  },
  {
    name: 'compact by the keys of aborted records too',
    scenario: 'broker',
    breaks: /^(aborted read|lost write)/,
    edits: [{ file: 'core/storage/compaction.ts', find: 'if (isAborted || header', replace: 'if (header' }],
  },
  {
    name: "skip a follower's truncation",
    scenario: 'cluster',
    breaks: /^(lost write|torn transaction|offset with two values|duplicate|skipped record)/,
    edits: [
      { file: 'core/broker/apis/follower-fetch.ts', find: 'if (lastFetchedEpoch >= 0 &&', replace: 'if (false &&' },
    ],
  },
  {
    name: 'acknowledge before the followers have a record',
    scenario: 'cluster',
    breaks: LOSS,
    edits: [
      {
        file: 'core/broker/replication/leadership.ts',
        find: 'if (!this.inSync) return this.log.whenSynced(',
        replace: 'return this.log.whenSynced(',
      },
    ],
  },
  {
    name: 'save state before the commit',
    // There every crash of the broker also ends the job, which then reopens the same state.
    scenario: 'embedded',
    breaks: WRONG_OUTPUT,
    edits: [
      {
        file: 'streams/runtime/committer.ts',
        find: 'await session.producer.sendOffsets(',
        replace: 'stores.markCommitted(); await stores.save(); await session.producer.sendOffsets(',
      },
    ],
  },
  {
    name: "commit a source's position apart from its records",
    scenario: 'pipeline',
    breaks: WRONG_OUTPUT,
    edits: [
      {
        file: 'connect/runtime/source-step.ts',
        find: 'this.#task?.checkpoint();',
        replace: 'await this.#producer.commit(); this.#producer.begin(); this.#task?.checkpoint();',
      },
    ],
  },
];
