import { expect } from 'vitest';
import { TxnOffsetCommit } from '../../../core/protocol/messages/offsets.ts';
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  EndTxn,
  InitProducerId,
} from '../../../core/protocol/messages/transactions.ts';
import { BatchFlag } from '../../../core/protocol/record-batch.ts';
import type { RequestInput } from '../../../core/protocol/wire/api.ts';
import { type Fixture, MINUTE_MS } from './fixture.ts';
import { batchOf } from './records.ts';

export const PROTOCOLS = ['v1', 'v2'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

/** A transactional producer that sends raw requests, retries nothing, and gives their error codes. */
export class Transactor {
  producerId = -1;
  producerEpoch = -1;
  readonly transactionalId: string;
  readonly #fixture: Fixture;
  readonly #protocol: Protocol;
  #sequences = new Map<string, number>();

  constructor(fixture: Fixture, protocol: Protocol, transactionalId = 'writer') {
    this.#fixture = fixture;
    this.#protocol = protocol;
    this.transactionalId = transactionalId;
  }

  static async start(fixture: Fixture, protocol: Protocol, transactionalId?: string): Promise<Transactor> {
    const transactor = new Transactor(fixture, protocol, transactionalId);
    expect(await transactor.init()).toBe(0);
    return transactor;
  }

  /** The same producer, which will not learn of later epochs. */
  copy(): Transactor {
    const copy = Object.assign(new Transactor(this.#fixture, this.#protocol), this);
    copy.#sequences = new Map(this.#sequences);
    return copy;
  }

  async init(timeoutMs = MINUTE_MS, version?: number): Promise<number> {
    return this.#adopt(await this.#fixture.send(InitProducerId, { ...this, timeoutMs }, version));
  }

  async add(partitions: number[], version = 3): Promise<number> {
    const request = { ...this, topics: [{ name: 'orders', partitions }] };
    return (await this.#fixture.send(AddPartitionsToTxn, request, version)).topics[0]!.partitions[0]!.errorCode;
  }

  /** Adds the partition first, where the protocol needs that. */
  async write(records: string[], partition = 0): Promise<number> {
    return (this.#protocol === 'v1' && (await this.add([partition]))) || this.produce(records, partition);
  }

  async produce(records: string[], partition = 0): Promise<number> {
    const key = `${this.producerId}/${this.producerEpoch}/${partition}`;
    const baseSequence = this.#sequences.get(key) ?? 0;
    const batch = batchOf(records, { ...this, baseSequence, attributes: BatchFlag.transactional });
    const version = this.#protocol === 'v1' ? 11 : 12;
    const { errorCode } = await this.#fixture.produce(batch, { ...this, partition, version });
    if (errorCode === 0) this.#sequences.set(key, baseSequence + records.length);
    return errorCode;
  }

  /** For the group `readers`. Adds the group first, where the protocol needs that. */
  async commit(offset: number, member: Partial<RequestInput<typeof TxnOffsetCommit>> = {}): Promise<number> {
    if (this.#protocol === 'v2') return this.sendOffset(offset, member);
    const { errorCode } = await this.#fixture.send(AddOffsetsToTxn, { ...this, groupId: 'readers' });
    return errorCode || this.sendOffset(offset, member);
  }

  async sendOffset(offset: number, member: Partial<RequestInput<typeof TxnOffsetCommit>> = {}): Promise<number> {
    const topics = [{ name: 'orders', partitions: [{ partition: 0, offset }] }];
    const request = { ...this, groupId: 'readers', topics, ...member };
    const answer = await this.#fixture.send(TxnOffsetCommit, request, this.#protocol === 'v1' ? 4 : 5);
    return answer.topics[0]!.partitions[0]!.errorCode;
  }

  async end(verdict: 'commit' | 'abort', version = this.#protocol === 'v1' ? 4 : 5): Promise<number> {
    return this.#adopt(await this.#fixture.send(EndTxn, { ...this, commit: verdict === 'commit' }, version));
  }

  #adopt({ errorCode, producerId, producerEpoch }: { errorCode: number; producerId: number; producerEpoch: number }) {
    if (producerId >= 0) Object.assign(this, { producerId, producerEpoch });
    return errorCode;
  }
}
