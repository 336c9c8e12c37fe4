import type { Logger } from '../../common/logger.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import {
  type Acl,
  type AclFilter,
  Operation,
  PatternType,
  Permission,
  WILDCARD,
} from '../../protocol/messages/acls.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { MetadataStore } from '../metadata/metadata-store.ts';
import { canonicalHost, checkFilter, keyOf, matches } from './acls.ts';
import { Mirror } from './mirror.ts';

const MAX_ACLS = 100_000;
const MAX_ACLS_ON_A_PATTERN = 2000;
const EVERY_USER = 'User:*';

/** Being allowed one of the operations on the right allows that on the left. A denial implies nothing. */
const IMPLIED_BY: Readonly<Record<number, readonly number[]>> = {
  [Operation.Describe]: [Operation.Read, Operation.Write, Operation.Delete, Operation.Alter],
  [Operation.DescribeConfigs]: [Operation.AlterConfigs],
};

export interface Caller {
  readonly principal: string;
  /** In its canonical spelling. */
  readonly host: string;
}

function isAbout({ principal, host }: Acl, caller: Caller): boolean {
  return (
    (principal === caller.principal || principal === EVERY_USER) &&
    (host === WILDCARD || canonicalHost(host) === caller.host)
  );
}

function identityOf({ principal, host, operation, permission }: Acl): string {
  return `${operation}/${permission}/${host}/${principal}`;
}

/** Kafka's ACLs. Those of one pattern are stored together. */
export class Authorizer {
  readonly #patterns: Mirror<readonly Acl[]>;
  readonly #superUsers: ReadonlySet<string>;
  readonly #allowsByDefault: boolean;
  /** A name is looked up once for each, so a check does not grow with the number of prefixes. It only gains members. */
  readonly #prefixLengths: Set<number> = new Set();
  #count: number = 0;

  constructor(metadata: MetadataStore, config: BrokerConfig) {
    this.#superUsers = new Set((config.text('super.users') ?? '').split(';').map((each) => each.trim()));
    this.#allowsByDefault = config.flag('allow.everyone.if.no.acl.found');
    this.#patterns = new Mirror(metadata, 'security/acls/');
    this.#patterns.onChanged = (key, old): void => {
      const acls = this.#patterns.values.get(key) ?? [];
      this.#count += acls.length - (old?.length ?? 0);
      if (acls[0]?.patternType === PatternType.prefixed) this.#prefixLengths.add(acls[0].resourceName.length);
    };
  }

  open(logger: Logger): Promise<void> {
    return this.#patterns.open(logger);
  }

  allows(caller: Caller, operation: number, resourceType: number, name: string): boolean {
    if (this.#superUsers.has(caller.principal)) return true;
    // What cannot be read might be a denial.
    if (!this.#patterns.isWhole) return false;
    const acls = this.#applyingTo(resourceType, name);
    let isAllowed = acls.length === 0 && this.#allowsByDefault;
    for (const acl of acls) {
      if (!isAbout(acl, caller)) continue;
      const isNamed = acl.operation === operation || acl.operation === Operation.All;
      if (acl.permission === Permission.allow)
        isAllowed ||= isNamed || !!IMPLIED_BY[operation]?.includes(acl.operation);
      else if (isNamed) return false;
    }
    return isAllowed;
  }

  /** Whether there is any name for which `allows` holds. */
  allowsSome(caller: Caller, operation: number, resourceType: number): boolean {
    // No resource has a NUL in its name, so this stands for every name that only wildcards and prefixes cover.
    if (this.allows(caller, operation, resourceType, '\0')) return true;
    for (const acls of this.#patterns.values.values()) {
      const acl = acls.find((each) => each.resourceType === resourceType && isAbout(each, caller));
      if (!acl) continue;
      const name = acl.patternType === PatternType.prefixed ? `${acl.resourceName}\0` : acl.resourceName;
      if (this.allows(caller, operation, resourceType, name)) return true;
    }
    return false;
  }

  /** Grouped by pattern. */
  find(filter: AclFilter): (readonly Acl[])[] {
    checkFilter(filter);
    const groups = Array.from(this.#patterns.values.values(), (acls) => acls.filter((acl) => matches(filter, acl)));
    return groups.filter(({ length }) => length > 0);
  }

  /** For checked ACLs of one pattern. */
  add(key: string, acls: readonly Acl[]): Promise<void> {
    return this.#patterns.edit(key, (old) => {
      const all = [...new Map([...(old ?? []), ...acls].map((acl) => [identityOf(acl), acl])).values()];
      const added = all.length - (old?.length ?? 0);
      if (added === 0) return old;
      if (all.length <= MAX_ACLS_ON_A_PATTERN && this.#count + added <= MAX_ACLS) return all;
      const message = `A cluster holds up to ${MAX_ACLS} ACLs, and a pattern up to ${MAX_ACLS_ON_A_PATTERN}.`;
      throw new KafkaError(ErrorCode.PolicyViolation, message);
    });
  }

  /** Gives those that it removed. */
  async remove(filter: AclFilter): Promise<Acl[]> {
    const removed = new Map<string, Acl[]>();
    for (const key of new Set(this.find(filter).flat().map(keyOf))) {
      await this.#patterns.edit(key, (old) => {
        removed.set(key, old?.filter((acl) => matches(filter, acl)) ?? []);
        const kept = old?.filter((acl) => !matches(filter, acl));
        return kept?.length ? kept : undefined;
      });
    }
    return [...removed.values()].flat();
  }

  close(): void {
    this.#patterns.close();
  }

  #applyingTo(resourceType: number, name: string): readonly Acl[] {
    const on = (patternType: number, resourceName: string): readonly Acl[] =>
      this.#patterns.values.get(keyOf({ resourceType, patternType, resourceName })) ?? [];
    const acls = [...on(PatternType.literal, name), ...on(PatternType.literal, WILDCARD)];
    for (const length of this.#prefixLengths) {
      if (length <= name.length) acls.push(...on(PatternType.prefixed, name.slice(0, length)));
    }
    return acls;
  }
}
