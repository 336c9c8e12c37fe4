import { MillraceError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import type { MetadataEntry, MetadataStore } from '../metadata/metadata-store.ts';

const FORMAT_VERSION = 1;
/** Within what etcd takes in one change. */
const MAX_VALUE_BYTES = 900_000;

interface Stored<Value> {
  readonly version: number;
  readonly value: Value;
}

/** The values under one prefix of the metadata, kept in step with the changes of every broker. */
export class Mirror<Value> {
  readonly values: Map<string, Value> = new Map();
  /** Told of each change, once `values` has it. */
  onChanged: (name: string, old: Value | undefined) => void = (): void => {};
  readonly #metadata: MetadataStore;
  readonly #prefix: string;
  readonly #revisions: Map<string, number> = new Map();
  readonly #unreadable: Set<string> = new Set();
  #stop: () => void = (): void => {};

  constructor(metadata: MetadataStore, prefix: string) {
    this.#metadata = metadata;
    this.#prefix = prefix;
  }

  /** False while a newer broker has stored something that this one cannot read. */
  get isWhole(): boolean {
    return this.#unreadable.size === 0;
  }

  async open(logger: Logger): Promise<void> {
    const complaint = `The metadata under ${this.#prefix} is not of format version ${FORMAT_VERSION}.`;
    const hint = 'Use the Millrace that wrote it, or a newer one.';
    // The watch comes first, and its changes are applied last, so that none falls between the two.
    let early: MetadataEntry[] | undefined = [];
    this.#stop = this.#metadata.watch(this.#prefix, (entry) => {
      if (early) return void early.push(entry);
      this.#apply(entry);
      if (!this.isWhole) logger.error(`${complaint} ${hint}`);
    });
    for (const entry of [...(await this.#metadata.list(this.#prefix)), ...early]) this.#apply(entry);
    early = undefined;
    if (!this.isWhole) throw new MillraceError('METADATA_UNREADABLE', { message: complaint, hint });
  }

  /** `edit` may run several times. Giving back its argument changes nothing, and undefined deletes. */
  async edit(name: string, edit: (old: Value | undefined) => Value | undefined): Promise<void> {
    for (;;) {
      if (this.#unreadable.has(name)) throw new KafkaError(ErrorCode.UnsupportedVersion, 'A newer broker stored this.');
      const old = this.values.get(name);
      const edited = edit(old);
      if (edited === old) return;
      const value = edited === undefined ? undefined : { version: FORMAT_VERSION, value: edited };
      if (Buffer.byteLength(JSON.stringify(value ?? null)) > MAX_VALUE_BYTES) {
        throw new KafkaError(
          ErrorCode.PolicyViolation,
          `This would store over ${MAX_VALUE_BYTES} bytes under one name.`,
        );
      }
      const change = { key: this.#prefix + name, expectedRevision: this.#revisions.get(name) ?? 0, value };
      if (await this.#metadata.compareAndSwap([change])) return;
    }
  }

  close(): void {
    this.#stop();
  }

  #apply({ key, value, revision }: MetadataEntry): void {
    const name = key.slice(this.#prefix.length);
    const stored = value as Stored<Value> | undefined;
    const old = this.values.get(name);
    this.values.delete(name);
    this.#revisions.delete(name);
    this.#unreadable.delete(name);
    if (stored?.version === FORMAT_VERSION) {
      this.values.set(name, stored.value);
      this.#revisions.set(name, revision);
    } else if (stored !== undefined) this.#unreadable.add(name);
    this.onChanged(name, old);
  }
}
