import { readFileSync } from 'node:fs';
import { Etcd3, EtcdLeaseInvalidError, type IKeyValue, type IOptions, type IRequestOp } from 'etcd3';
import { messageOf, UsageError } from '../../common/errors.ts';
import type { Clock } from '../../platform/clock.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { MetadataEntry } from '../metadata/metadata-store.ts';
import type { Condition, Listing, SharedStore, Watcher, Write } from './shared-store.ts';

const PAGE_KEYS = 5000;
/** Makes each call once. A transaction that is sent again would report its own success as a conflict. */
const ONCE = { execute: async (call: () => unknown): Promise<unknown> => call() };

function invalid(message: string, hint: string): UsageError {
  return new UsageError('INVALID_CONFIG', { message, hint });
}

function credentialsOf(config: BrokerConfig): Pick<IOptions, 'credentials' | 'auth'> {
  const [rootCertificate, certChain, privateKey] = (['ca', 'certificate', 'key'] as const).map((part) => {
    const path = config.text(`etcd.ssl.${part}.location`);
    try {
      return path === null ? undefined : readFileSync(path);
    } catch (error) {
      throw invalid(`etcd.ssl.${part}.location cannot be read: ${messageOf(error)}.`, 'Name a PEM file.');
    }
  });
  if (!certChain !== !privateKey || (certChain && !rootCertificate)) {
    throw invalid('A certificate for etcd needs its key and a CA.', 'Set all three etcd.ssl.*.location properties.');
  }
  const [username, password] = [config.text('etcd.username'), config.text('etcd.password')];
  if ((username === null) !== (password === null)) {
    throw invalid('etcd.username and etcd.password go together.', 'Set both, or neither.');
  }
  return {
    ...(rootCertificate && {
      credentials: { rootCertificate, ...(certChain && privateKey && { certChain, privateKey }) },
    }),
    ...(username !== null && password !== null && { auth: { username, password } }),
  };
}

/** The first key that does not start with the prefix. No byte of UTF-8 is 255. */
function endOf(prefix: Buffer): Buffer {
  return Buffer.concat([prefix, Buffer.of(255)]);
}

/** Talks to one member of etcd at a time, and moves on to the next when a call fails. */
export class EtcdStore implements SharedStore {
  readonly #endpoints: readonly string[];
  readonly #prefix: string;
  readonly #options: Omit<IOptions, 'hosts'>;
  /** Breaks each watch. One on a member that has failed might otherwise stay silent. */
  readonly #breakers: Set<(error: unknown) => void> = new Set();
  #client: Etcd3 | undefined;
  #turn: number;
  #isClosed: boolean = false;

  constructor(config: BrokerConfig, clock: Clock, timeoutMs: number) {
    this.#endpoints = config.list('etcd.endpoints');
    const bad = this.#endpoints.find((each) => !/^(https?:\/\/)?(\[[^\]]+\]|[^\s:/@]+):\d{1,5}$/.test(each));
    if (bad !== undefined) {
      throw invalid(
        `Entry ${this.#endpoints.indexOf(bad) + 1} of etcd.endpoints is not an address.`,
        'Write host:port.',
      );
    }
    // Without the slash, the cluster at /a would see the keys of the one at /ab.
    this.#prefix = (config.text('etcd.prefix') ?? '').replace(/\/?$/, '/');
    this.#turn = config.nodeId;
    this.#options = {
      ...credentialsOf(config),
      defaultCallOptions: ({ service }) => (service === 'Watch' ? {} : { deadline: clock.nowMs() + timeoutMs }),
      faultHandling: { global: ONCE, host: () => ONCE } as unknown as NonNullable<IOptions['faultHandling']>,
      grpcOptions: {
        'grpc.max_receive_message_length': -1,
        // A new client must not inherit the dead connection of the one before it.
        'grpc.use_local_subchannel_pool': 1,
        'grpc.enable_http_proxy': 0,
      },
    };
  }

  list(prefix: string): Promise<Listing> {
    return this.#call(async ({ kv }) => {
      const start = this.#keyOf(prefix);
      const entries: MetadataEntry[] = [];
      for (let key = start, revision = 0; ; ) {
        const page = await kv.range({ key, range_end: endOf(start), limit: PAGE_KEYS, revision });
        revision ||= Number(page.header.revision);
        entries.push(...page.kvs.map((each) => this.#entryOf(each)));
        const last = page.kvs.at(-1);
        if (!page.more || !last) return { revision, entries };
        key = Buffer.concat([last.key, Buffer.of(0)]);
      }
    });
  }

  transact(conditions: readonly Condition[], writes: readonly Write[]): Promise<number | undefined> {
    return this.#call(async ({ kv }) => {
      const { succeeded, header } = await kv.txn({
        compare: conditions.map(({ key, expectedRevision }) => ({
          key: this.#keyOf(key),
          target: 'Mod',
          result: 'Equal',
          mod_revision: expectedRevision,
        })),
        success: writes.map((write) => this.#operationOf(write)),
      });
      return succeeded ? Number(header.revision) : undefined;
    });
  }

  watch(afterRevision: number, watcher: Watcher): () => void {
    let isOver = false;
    let cancel = (): void => {};
    const stop = (): void => {
      isOver = true;
      this.#breakers.delete(fail);
      cancel();
    };
    const fail = (error: unknown): void => {
      if (isOver) return;
      stop();
      watcher.onBroken(error);
    };
    this.#breakers.add(fail);
    this.#call(async ({ watchClient }) => {
      const stream = await watchClient.watch();
      cancel = (): void => stream.cancel();
      stream.on('error', fail);
      stream.on('end', () => fail(new Error('etcd ended the watch')));
      stream.on('data', ({ canceled, cancel_reason: reason, events }) => {
        if (isOver) return;
        if (canceled) return fail(new Error(reason || 'etcd has compacted the changes to be watched'));
        try {
          const changes = events.map(({ kv }) => this.#entryOf(kv)).filter(({ revision }) => revision > afterRevision);
          if (changes.length > 0) watcher.onChanges(changes);
        } catch (error) {
          fail(error);
        }
      });
      const key = this.#keyOf('');
      // It starts one early, since older versions of etcd drop a deletion that is at the compacted revision.
      const firstRevision = Math.max(afterRevision, 1);
      if (isOver) cancel();
      else stream.write({ create_request: { key, range_end: endOf(key), start_revision: firstRevision } });
    }).catch(fail);
    return stop;
  }

  grantLease(timeToLiveMs: number): Promise<string> {
    return this.#call(
      async ({ leaseClient }) => (await leaseClient.leaseGrant({ TTL: Math.ceil(timeToLiveMs / 1000) })).ID,
    );
  }

  renewLease(lease: string): Promise<boolean> {
    return this.#call(async ({ leaseClient }) => {
      const stream = await leaseClient.leaseKeepAlive();
      return new Promise<boolean>((resolve, reject) => {
        stream.on('error', reject);
        stream.on('end', () => reject(new Error('etcd did not renew the lease')));
        stream.on('data', ({ TTL }) => resolve(Number(TTL) > 0));
        stream.write({ ID: lease });
        stream.end();
      });
    });
  }

  revokeLease(lease: string): Promise<void> {
    return this.#call(async ({ leaseClient }) => {
      await leaseClient.leaseRevoke({ ID: lease }).catch((error: unknown) => {
        if (!(error instanceof EtcdLeaseInvalidError)) throw error;
      });
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#client?.close();
  }

  async #call<Result>(call: (client: Etcd3) => Promise<Result>): Promise<Result> {
    if (this.#isClosed) throw new Error('the broker is closed');
    const hosts = this.#endpoints[this.#turn % this.#endpoints.length] ?? '';
    this.#client ??= new Etcd3({ ...this.#options, hosts });
    const client = this.#client;
    try {
      return await call(client);
    } catch (cause) {
      if (this.#client === client) {
        this.#client = undefined;
        this.#turn++;
        for (const fail of [...this.#breakers]) fail(cause);
        client.close();
      }
      throw new Error(`${hosts}: ${messageOf(cause)}`, { cause });
    }
  }

  #keyOf(key: string): Buffer {
    return Buffer.from(this.#prefix + key);
  }

  #entryOf({ key, value, mod_revision: revision }: IKeyValue): MetadataEntry {
    return {
      key: key.toString().slice(this.#prefix.length),
      value: value.length === 0 ? undefined : JSON.parse(value.toString()),
      revision: Number(revision),
    };
  }

  #operationOf({ key, value, lease }: Write): IRequestOp {
    if (value === undefined) return { request_delete_range: { key: this.#keyOf(key) } };
    return { request_put: { key: this.#keyOf(key), value: Buffer.from(JSON.stringify(value)), lease: lease ?? 0 } };
  }
}
