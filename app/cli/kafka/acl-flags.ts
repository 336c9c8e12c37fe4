// What the flags of `acls` ask for.
import { suggestName } from '../../../core/common/nearest.ts';
import {
  type Acl,
  type AclPattern,
  ANY,
  CLUSTER_NAME,
  OPERATIONS_ON,
  Operation,
  PatternType,
  Permission,
  ResourceKind,
  WILDCARD,
} from '../../../core/protocol/messages/acls.ts';
import type { ClientFlags } from './client-properties.ts';
import { wrongCall } from './usage.ts';

type Names = readonly string[];
type Kind = keyof typeof ResourceKind;
type OperationName = keyof typeof Operation;

export interface AclsFlags extends ClientFlags {
  readonly list?: boolean;
  readonly add?: boolean;
  readonly remove?: boolean;
  readonly topic?: Names;
  readonly group?: Names;
  readonly transactionalId?: Names;
  readonly cluster?: boolean;
  readonly delegationToken?: Names;
  readonly userPrincipal?: Names;
  readonly resourcePatternType: string;
  readonly operation?: Names;
  readonly allowPrincipal?: Names;
  readonly denyPrincipal?: Names;
  readonly allowHost?: Names;
  readonly denyHost?: Names;
  readonly principal?: Names;
  readonly producer?: boolean;
  readonly consumer?: boolean;
  readonly idempotent?: boolean;
  readonly force?: boolean;
}

export interface Resource extends AclPattern {
  readonly kind: Kind;
}

type Role = Readonly<Partial<Record<Kind, readonly OperationName[]>>>;

const PRODUCER: Role = { topic: ['Write', 'Describe', 'Create'], transactionalId: ['Write', 'Describe'] };
const CONSUMER: Role = { topic: ['Read', 'Describe'], group: ['Read'] };
const IDEMPOTENT: Role = { cluster: ['IdempotentWrite'] };

export const PATTERN_TYPES = { any: ANY, ...PatternType } as const;

/** Takes any case, with or without underscores, as Kafka's tool does. */
function choose<Name extends string>(flag: string, text: string, choices: Readonly<Record<Name, number>>): Name {
  const names = Object.keys(choices) as Name[];
  const found = names.find((name) => name.toLowerCase() === text.trim().replaceAll('_', '').toLowerCase());
  if (found) return found;
  throw wrongCall(`${flag} cannot be "${text}".`, suggestName(text, names));
}

export function principalsIn(texts: Names = []): string[] {
  return texts.map((text) => {
    if (/^[^:]+:./s.test(text.trim())) return text.trim();
    throw wrongCall(`"${text}" is not a principal.`, `Write it like User:${text}.`);
  });
}

export function resourcesOf(flags: AclsFlags): Resource[] {
  const patternType = PATTERN_TYPES[choose('--resource-pattern-type', flags.resourcePatternType, PATTERN_TYPES)];
  const named: Record<Kind, Names | undefined> = {
    topic: flags.topic,
    group: flags.group,
    cluster: flags.cluster || flags.idempotent ? [CLUSTER_NAME] : [],
    transactionalId: flags.transactionalId,
    delegationToken: flags.delegationToken,
    user: flags.userPrincipal,
  };
  return (Object.keys(named) as Kind[]).flatMap((kind) =>
    Array.from(new Set(named[kind]), (name) => ({
      kind,
      resourceType: ResourceKind[kind],
      resourceName: name.trim(),
      patternType: kind === 'cluster' ? PatternType.literal : patternType,
    })),
  );
}

export function checkCombination(flags: AclsFlags): void {
  const isRole = flags.producer || flags.consumer;
  if (isRole && (flags.operation || flags.denyPrincipal || flags.denyHost)) {
    throw wrongCall('--producer and --consumer cannot be given with --operation, --deny-principal or --deny-host.');
  }
  if (isRole && !flags.topic) throw wrongCall('--producer and --consumer need --topic.');
  if (flags.consumer && !flags.group) throw wrongCall('--consumer needs --group.');
  if (flags.idempotent && !flags.producer) throw wrongCall('--idempotent goes with --producer.');
  if (flags.allowHost && !flags.allowPrincipal) throw wrongCall('--allow-host needs --allow-principal.');
  if (flags.denyHost && !flags.denyPrincipal) throw wrongCall('--deny-host needs --deny-principal.');
  // With --remove, no principal means every ACL of the resource, whatever the operation.
  if ((flags.add || isRole || flags.operation) && !flags.allowPrincipal && !flags.denyPrincipal) {
    throw wrongCall('No principal is named.', 'Add --allow-principal or --deny-principal, such as User:ann.');
  }
}

function operationsOn({ kind }: Resource, flags: AclsFlags): OperationName[] {
  if (flags.producer || flags.consumer) {
    const roles = [flags.producer && PRODUCER, flags.consumer && CONSUMER, flags.idempotent && IDEMPOTENT];
    const operations = roles.flatMap((role) => (role ? (role[kind] ?? []) : []));
    if (operations.length > 0) return operations;
    throw wrongCall(`The role that was given has no rights on a ${kind}.`, 'Give those in a call with --operation.');
  }
  const operations = (flags.operation ?? ['All']).map((text) => choose('--operation', text, Operation));
  const stray = operations.find((operation) => operation !== 'All' && !OPERATIONS_ON[kind].includes(operation));
  if (!stray) return operations;
  throw wrongCall(`A ${kind} has no operation ${stray}.`, `It has All, ${OPERATIONS_ON[kind].join(', ')}.`);
}

export function aclsOn(resource: Resource, flags: AclsFlags): Acl[] {
  const { kind: _, ...pattern } = resource;
  const operations = Array.from(new Set(operationsOn(resource, flags)), (name) => Operation[name]);
  const entries = (permission: number, principals: Names | undefined, hosts: Names = [WILDCARD]): Acl[] =>
    principalsIn(principals).flatMap((principal) =>
      hosts.flatMap((host) =>
        operations.map((operation) => ({ ...pattern, principal, host: host.trim(), operation, permission })),
      ),
    );
  return [
    ...entries(Permission.allow, flags.allowPrincipal, flags.allowHost),
    ...entries(Permission.deny, flags.denyPrincipal, flags.denyHost),
  ];
}
