import { isIP, SocketAddress } from 'node:net';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import {
  type Acl,
  type AclFilter,
  type AclPattern,
  ANY,
  CLUSTER_NAME,
  Operation,
  PatternType,
  Permission,
  ResourceKind,
  WILDCARD,
} from '../../protocol/messages/acls.ts';

const MAX_TEXT_BYTES = 1024;

/** One spelling for each address: Java writes IPv6 in full, and a dual-stack socket reports IPv4 inside IPv6. */
export function canonicalHost(host: string): string {
  if (isIP(host) !== 6) return host;
  return new SocketAddress({ address: host, family: 'ipv6' }).address.replace(/^::ffff:(?=\d+\.)/, '');
}

export function keyOf({ resourceType, patternType, resourceName }: AclPattern): string {
  return `${resourceType}/${patternType}/${resourceName}`;
}

function isOneOf(code: number, codes: Readonly<Record<string, number>>): boolean {
  return Object.values(codes).includes(code);
}

function problemOf({
  resourceType,
  resourceName,
  patternType,
  principal,
  host,
  operation,
  permission,
}: Acl): string | undefined {
  if (!isOneOf(resourceType, ResourceKind)) return `${resourceType} is no type of resource.`;
  if (patternType !== PatternType.literal && patternType !== PatternType.prefixed)
    return 'A pattern is literal or prefixed.';
  if (!isOneOf(operation, Operation)) return `${operation} is no operation.`;
  if (!isOneOf(permission, Permission)) return 'An ACL allows or denies.';
  if (resourceName === '') return "The resource's name is empty.";
  if ([resourceName, principal].some((text) => Buffer.byteLength(text) > MAX_TEXT_BYTES)) {
    return `A name or a principal has up to ${MAX_TEXT_BYTES} bytes.`;
  }
  if (resourceType === ResourceKind.cluster && resourceName !== CLUSTER_NAME)
    return `The cluster's name is ${CLUSTER_NAME}.`;
  if (!/^[^:]+:./s.test(principal)) return 'A principal is written like User:ann.';
  // A denial for a host name would never apply, and nobody would notice.
  if (host !== WILDCARD && (!isIP(host) || host.includes('%'))) return 'A host is an IP address or *.';
  return undefined;
}

export function checkAcl(acl: Acl): void {
  const problem = problemOf(acl);
  if (problem) throw new KafkaError(ErrorCode.InvalidRequest, problem);
}

export function checkFilter({ resourceType, patternType, operation, permission }: AclFilter): void {
  const choices = [
    [resourceType, ResourceKind],
    [patternType, PatternType],
    [operation, Operation],
    [permission, Permission],
  ] as const;
  if (choices.every(([code, codes]) => code === ANY || isOneOf(code, codes))) return;
  throw new KafkaError(
    ErrorCode.InvalidRequest,
    'The filter has a type, an operation or a permission that is unknown.',
  );
}

function matchesPattern({ resourceName: name, patternType }: AclFilter, acl: AclPattern): boolean {
  if (patternType !== PatternType.match) {
    return (patternType === ANY || patternType === acl.patternType) && (name === null || name === acl.resourceName);
  }
  if (name === null) return true;
  if (acl.patternType === PatternType.prefixed) return name.startsWith(acl.resourceName);
  return acl.resourceName === name || acl.resourceName === WILDCARD;
}

export function matches(filter: AclFilter, acl: Acl): boolean {
  return (
    (['resourceType', 'operation', 'permission'] as const).every(
      (part) => filter[part] === ANY || filter[part] === acl[part],
    ) &&
    (['principal', 'host'] as const).every((part) => filter[part] === null || filter[part] === acl[part]) &&
    matchesPattern(filter, acl)
  );
}
