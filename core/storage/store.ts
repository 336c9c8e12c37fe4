import { describeError, MillraceError } from '../common/errors.ts';
import { ErrorCode } from '../protocol/error-codes.ts';
import type { LogConfig, PartitionId, PartitionLog, Store, StoreOptions } from './api.ts';
import { Catalog } from './catalog.ts';
import { compact } from './compaction.ts';
import { type Checkpoint, DataFolder, type Identity } from './data-folder.ts';
import { diskFailure, StorageError } from './errors.ts';
import { FilePool } from './files.ts';
import { Journal } from './journal.ts';
import { Partition, type PartitionHost } from './partition.ts';
import { ReadAhead } from './read-ahead.ts';
import { recover } from './recovery.ts';
import { applyRetention } from './retention.ts';
import { emptyPartitionRecord, folderNameOf, SegmentedLog, type Surroundings } from './segmented-log.ts';
import { Syncer } from './syncer.ts';
import { JobQueue, SharedJob } from './tasks.ts';

const DEFAULT_MAX_OPEN_FILES = 256;
const DEFAULT_PRODUCER_ID_EXPIRATION_MS = 86_400_000;
const DEFAULT_CHECKPOINT_BYTES = 64 * 2 ** 20;
const DEFAULT_COMPACTION_MEMORY_BYTES = 32 * 2 ** 20;

/** Locks a data folder, making it if need be, and recovers its partitions. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const pool = new FilePool(options.disk, options.maxOpenFiles ?? DEFAULT_MAX_OPEN_FILES);
  let folder: DataFolder | undefined;
  try {
    folder = await DataFolder.lock(options.folder, pool);
    const [identity, checkpoint] = await folder.load(options);
    const store = new FolderStore(options, pool, folder, identity, checkpoint);
    await store.recover(checkpoint);
    return store;
  } catch (error) {
    await pool.close();
    folder?.unlock();
    throw error instanceof MillraceError ? error : diskFailure(`open the data folder ${options.folder}`, error);
  }
}

function keyOf(topicId: string, index: number): string {
  return `${index}/${topicId}`;
}

class FolderStore implements Store {
  readonly clusterId: string;
  readonly directoryId: string;
  isClosedSynced: boolean = false;
  readonly #options: StoreOptions;
  readonly #surroundings: Surroundings;
  readonly #folder: DataFolder;
  readonly #journal: Journal;
  readonly #catalog: Catalog;
  readonly #host: PartitionHost;
  readonly #partitions: Map<string, Partition> = new Map();
  /** Creating and deleting take turns, since a new partition may want the folder of an old one. */
  readonly #changes: JobQueue = new JobQueue();
  readonly #maintenance: SharedJob = new SharedJob(() => this.#maintainOnce());
  #bytesSinceCheckpoint: number = 0;
  #closing: Promise<void> | undefined;

  constructor(options: StoreOptions, pool: FilePool, folder: DataFolder, identity: Identity, checkpoint: Checkpoint) {
    this.clusterId = identity.clusterId;
    this.directoryId = identity.directoryId;
    this.#options = options;
    this.#surroundings = { folder: folder.path, pool, clock: options.clock, logger: options.logger };
    this.#folder = folder;
    this.#journal = Journal.open(pool, folder.path, identity.directoryId, checkpoint.journalGeneration);
    this.#catalog = new Catalog(this.#surroundings, folder, this.#journal, checkpoint);
    this.#host = {
      syncer: options.sync === 'none' ? undefined : new Syncer(this.#surroundings, this.#journal),
      readAhead: new ReadAhead(options.clock),
      noteAppend: (sizeBytes: number): void => this.#noteAppend(sizeBytes),
      checkpoint: (): Promise<void> => this.#checkpoint(),
    };
    pool.onFailure = (failure: StorageError): void => {
      options.logger.error(describeError(failure));
      for (const partition of this.#partitions.values()) partition.progress.fail(failure);
    };
  }

  async recover(checkpoint: Checkpoint): Promise<void> {
    for (const { log, failure } of await recover(this.#surroundings, checkpoint, this.#journal)) {
      this.#catalog.add(log);
      const partition = this.#serve(log);
      if (!failure) continue;
      this.#options.logger.error(describeError(failure));
      partition.progress.fail(failure);
    }
    // What a single broker held is all committed, but nothing that it appends in a cluster is so by itself.
    const unlimited = [...this.#partitions.values()].filter(({ log }) => !Number.isFinite(log.highWatermarkLimit));
    if (this.#options.isReplicated && unlimited.length > 0) {
      for (const partition of unlimited) partition.limitHighWatermark(partition.logEndOffset);
      await this.#checkpoint();
    }
    if (this.#catalog.hasLeftovers) await this.#tryCheckpoint();
    if (this.#surroundings.pool.failure) throw this.#surroundings.pool.failure;
  }

  partitions(): PartitionLog[] {
    return [...this.#partitions.values()];
  }

  partition(topicId: string, index: number): PartitionLog | undefined {
    return this.#partitions.get(keyOf(topicId, index));
  }

  createPartitions(ids: readonly PartitionId[], config: LogConfig): Promise<PartitionLog[]> {
    return this.#change(async () => {
      const missing = new Map(ids.map((id) => [keyOf(id.topicId, id.index), id]));
      for (const key of missing.keys()) if (this.#partitions.has(key)) missing.delete(key);
      if (missing.size > 0) await this.#create([...missing.values()], config);
      return ids.flatMap((id) => this.partition(id.topicId, id.index) ?? []);
    });
  }

  deletePartitions(ids: readonly PartitionId[]): Promise<void> {
    return this.#change(async () => {
      const partitions = ids.flatMap((id) => this.#partitions.get(keyOf(id.topicId, id.index)) ?? []);
      for (const partition of partitions) {
        const message = `${folderNameOf(partition)} has been deleted.`;
        partition.progress.fail(new StorageError(ErrorCode.UnknownTopicOrPartition, message));
        this.#partitions.delete(keyOf(partition.topicId, partition.index));
      }
      for (const partition of partitions) await partition.rewrites.drained();
      for (const partition of partitions) this.#catalog.delete(partition.log);
      if (this.#catalog.hasDeletedFolders) await this.#checkpoint();
    });
  }

  maintain(): Promise<void> {
    return this.#maintenance.run();
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  #change<T>(change: () => Promise<T>): Promise<T> {
    const failure = this.#closing === undefined ? this.#surroundings.pool.failure : this.#closedError();
    return failure ? Promise.reject(failure) : this.#changes.run(change);
  }

  async #create(ids: readonly PartitionId[], config: LogConfig): Promise<void> {
    const { pool, folder } = this.#surroundings;
    if (this.#catalog.hasDeletedFolders) await this.#checkpoint();
    try {
      this.#catalog.makeFolders(ids);
    } catch (error) {
      throw diskFailure(`create a partition in ${folder}`, error);
    }
    const logs = ids.map(
      (id) => new SegmentedLog(this.#surroundings, emptyPartitionRecord(id, this.#catalog.takeSerial())),
    );
    for (const log of logs) {
      if (this.#options.isReplicated) log.highWatermarkLimit = 0;
      this.#catalog.add(log);
    }
    try {
      await this.#checkpoint();
      if (pool.failure) throw pool.failure;
    } catch (error) {
      for (const log of logs) this.#catalog.delete(log);
      throw error;
    }
    for (const log of logs) this.#serve(log).configure(config);
  }

  #serve(log: SegmentedLog): Partition {
    const partition = new Partition(log, this.#host);
    this.#partitions.set(keyOf(partition.topicId, partition.index), partition);
    return partition;
  }

  #noteAppend(sizeBytes: number): void {
    this.#bytesSinceCheckpoint += sizeBytes;
    if (this.#bytesSinceCheckpoint >= (this.#options.checkpointBytes ?? DEFAULT_CHECKPOINT_BYTES)) {
      void this.#tryCheckpoint();
    }
  }

  #checkpoint(): Promise<void> {
    this.#bytesSinceCheckpoint = 0;
    return this.#catalog.checkpoint();
  }

  /** Without a checkpoint the journal only stays longer. */
  async #tryCheckpoint(): Promise<boolean> {
    try {
      await this.#checkpoint();
      return true;
    } catch (error) {
      if (error !== this.#surroundings.pool.failure) this.#options.logger.warn(describeError(error));
      return false;
    }
  }

  async #maintainOnce(): Promise<void> {
    const { clock, random, logger, producerIdExpirationMs, compactionMemoryBytes } = this.#options;
    if (this.#closing !== undefined) return;
    const nowMs = clock.nowMs();
    const idleSinceMs = nowMs - (producerIdExpirationMs ?? DEFAULT_PRODUCER_ID_EXPIRATION_MS);
    let hasChanged = this.#bytesSinceCheckpoint > 0;
    for (const partition of this.#partitions.values()) {
      if (!partition.isMaintainable) continue;
      if (partition.log.producers.expire(idleSinceMs)) hasChanged = true;
      if (partition.rollIfOld(nowMs)) hasChanged = true;
      if (applyRetention(partition, nowMs)) hasChanged = true;
    }
    if (hasChanged || this.#catalog.hasLeftovers) await this.#tryCheckpoint();

    for (const partition of [...this.#partitions.values()]) {
      try {
        await compact(partition, {
          memoryBytes: compactionMemoryBytes ?? DEFAULT_COMPACTION_MEMORY_BYTES,
          random,
          checkpoint: this.#host.checkpoint,
          isStopping: (): boolean => this.#closing !== undefined,
        });
      } catch (error) {
        logger.error(`Cannot compact ${folderNameOf(partition)}`, { reason: describeError(error) });
      }
    }
  }

  async #close(): Promise<void> {
    await this.#changes.drained();
    await this.#maintenance.drained();
    const closed = this.#closedError();
    await Promise.allSettled(
      Array.from(this.#partitions.values(), async (partition) => {
        try {
          await partition.rewrites.drained();
          await partition.whenSynced(partition.logEndOffset);
        } finally {
          partition.progress.fail(closed);
        }
      }),
    );
    this.isClosedSynced = (await this.#tryCheckpoint()) && !this.#surroundings.pool.failure;
    await this.#catalog.drained();
    await this.#surroundings.pool.close();
    this.#folder.unlock();
  }

  #closedError(): StorageError {
    return new StorageError(ErrorCode.NotLeaderOrFollower, `The data folder ${this.#folder.path} is closed.`);
  }
}
