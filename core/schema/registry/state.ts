// The registry's contents, which change only by applying the records of its topic. Those are laid out as Confluent's.
import { createHash } from 'node:crypto';
import type { SchemaText, SubjectVersion } from './api.ts';

export const COMPATIBILITY_LEVELS = [
  'NONE',
  'BACKWARD',
  'BACKWARD_TRANSITIVE',
  'FORWARD',
  'FORWARD_TRANSITIVE',
  'FULL',
  'FULL_TRANSITIVE',
] as const;
export const MODES = ['READWRITE', 'READONLY', 'READONLY_OVERRIDE', 'IMPORT'] as const;

export type Mode = (typeof MODES)[number];

export interface Config {
  readonly compatibilityLevel?: (typeof COMPATIBILITY_LEVELS)[number] | undefined;
  readonly normalize?: boolean | undefined;
}

/** A null subject is the whole registry. */
export type Scope = string | null;

export interface Entry {
  readonly key: {
    readonly keytype: string;
    readonly subject?: Scope;
    readonly version?: number;
    readonly magic: number;
  };
  readonly value:
    | (Partial<Omit<SubjectVersion, 'subject'>> & Config & { readonly subject?: Scope; readonly mode?: Mode })
    | null;
}

/** `magic` is a record's format version. These are the ones that are written and read here. */
const MAGIC = { SCHEMA: 1, CONFIG: 0, MODE: 0, LAST_ID: 0 } as const;

/** Kinds of record that only Confluent's registry writes are never newer. */
export function isNewer({ keytype, magic }: Entry['key']): boolean {
  return Object.hasOwn(MAGIC, keytype) && magic > MAGIC[keytype as keyof typeof MAGIC];
}

export function versionEntry({ subject, version }: SubjectVersion, value: SubjectVersion | null): Entry {
  return { key: { keytype: 'SCHEMA', subject, version, magic: MAGIC.SCHEMA }, value };
}

export function configEntry(subject: Scope, config: Config | null): Entry {
  return { key: { keytype: 'CONFIG', subject, magic: MAGIC.CONFIG }, value: config && { subject, ...config } };
}

export function modeEntry(subject: Scope, mode: Mode | null): Entry {
  return { key: { keytype: 'MODE', subject, magic: MAGIC.MODE }, value: mode && { subject, mode } };
}

/** Outlives the compaction of deleted schemas, whose ids records may still carry. */
export function lastIdEntry(id: number): Entry {
  return { key: { keytype: 'LAST_ID', magic: MAGIC.LAST_ID }, value: { id } };
}

export function digestOf({ schemaType, schema, references }: SchemaText): string {
  const named = references.map(({ name, subject, version }) => [name, subject, version]);
  return createHash('sha256')
    .update(JSON.stringify([schemaType, schema, named]))
    .digest('base64');
}

export class RegistryState {
  readonly configs: Map<Scope, Config> = new Map();
  readonly modes: Map<Scope, Mode> = new Map();
  lastId: number = 0;
  /** Confluent's registry has run on the topic: it writes a NOOP record whenever it starts. */
  isForeign: boolean = false;
  readonly #subjects: Map<string, Map<number, SubjectVersion>> = new Map();
  readonly #byId: Map<number, Set<SubjectVersion>> = new Map();
  readonly #idsByDigest: Map<string, number> = new Map();

  /** Oldest first. */
  versions(subject: string, deleted: boolean): SubjectVersion[] {
    const all = [...(this.#subjects.get(subject)?.values() ?? [])].sort((left, right) => left.version - right.version);
    return deleted ? all : all.filter((each) => !each.deleted);
  }

  version(subject: string, version: number): SubjectVersion | undefined {
    return this.#subjects.get(subject)?.get(version);
  }

  all(deleted: boolean): SubjectVersion[] {
    return [...this.#subjects.keys()].sort().flatMap((subject) => this.versions(subject, deleted));
  }

  withId(id: number): SubjectVersion[] {
    return [...(this.#byId.get(id) ?? [])];
  }

  idOf(text: SchemaText): number | undefined {
    return this.#idsByDigest.get(digestOf(text));
  }

  referrersOf({ subject, version }: SubjectVersion, deleted: boolean): SubjectVersion[] {
    const refers = ({ references }: SubjectVersion): boolean =>
      references.some((each) => each.subject === subject && each.version === version);
    return [...this.#byId.values()].flatMap((users) =>
      [...users].filter((each) => refers(each) && (deleted || !each.deleted)),
    );
  }

  configOf(subject: Scope): Config & Required<Pick<Config, 'compatibilityLevel'>> {
    const [own, shared] = [this.configs.get(subject), this.configs.get(null)];
    return {
      compatibilityLevel: own?.compatibilityLevel ?? shared?.compatibilityLevel ?? 'BACKWARD',
      normalize: own?.normalize ?? shared?.normalize,
    };
  }

  modeOf(subject: Scope): Mode {
    const shared = this.modes.get(null) ?? 'READWRITE';
    return shared === 'READONLY_OVERRIDE' ? shared : (this.modes.get(subject) ?? shared);
  }

  apply({ key: { keytype, subject = null, version = 0 }, value }: Entry): void {
    this.lastId = Math.max(this.lastId, value?.id ?? 0);
    if (keytype === 'NOOP') this.isForeign = true;
    else if (keytype === 'CONFIG') {
      if (value)
        this.configs.set(subject, { compatibilityLevel: value.compatibilityLevel, normalize: value.normalize });
      else this.configs.delete(subject);
    } else if (keytype === 'MODE') {
      if (value?.mode) this.modes.set(subject, value.mode);
      else this.modes.delete(subject);
    } else if (keytype === 'SCHEMA' && subject !== null) {
      this.#remove(subject, version);
      const { id, schema, schemaType = 'AVRO', references = [], deleted = false } = value ?? {};
      if (id === undefined || schema === undefined) return;
      this.#add({ subject, version, id, schemaType, schema, references, deleted });
    } else if (keytype === 'DELETE_SUBJECT' && subject !== null) {
      const covered = this.versions(subject, false).filter((each) => each.version <= (value?.version ?? 0));
      for (const each of covered) this.apply(versionEntry(each, { ...each, deleted: true }));
    }
  }

  #add(added: SubjectVersion): void {
    this.#subjects.set(added.subject, (this.#subjects.get(added.subject) ?? new Map()).set(added.version, added));
    this.#byId.set(added.id, (this.#byId.get(added.id) ?? new Set<SubjectVersion>()).add(added));
    this.#idsByDigest.set(digestOf(added), added.id);
  }

  #remove(subject: string, version: number): void {
    const removed = this.version(subject, version);
    if (!removed) return;
    const [versions, users] = [this.#subjects.get(subject), this.#byId.get(removed.id)];
    if (versions?.delete(version) && versions.size === 0) this.#subjects.delete(subject);
    if (!users?.delete(removed) || users.size > 0) return;
    this.#byId.delete(removed.id);
    this.#idsByDigest.delete(digestOf(removed));
  }
}
