import { createInterface } from 'node:readline';
import type { Router } from '../../../core/client/cluster/router.ts';
import { check } from '../../../core/client/errors.ts';
import { groupBy } from '../../../core/client/partitions.ts';
import { MillraceError } from '../../../core/common/errors.ts';
import {
  type Acl,
  type AclFilter,
  type AclPattern,
  ANY,
  CreateAcls,
  DeleteAcls,
  DescribeAcls,
  Operation,
  PatternType,
  Permission,
  ResourceKind,
} from '../../../core/protocol/messages/acls.ts';
import { writeLines } from '../output.ts';
import { type AclsFlags, aclsOn, checkCombination, PATTERN_TYPES, principalsIn, resourcesOf } from './acl-flags.ts';
import { withRouter } from './requests.ts';
import { exactlyOne, refuseStrayFlags, wrongCall } from './usage.ts';

const EVERY_ENTRY = { principal: null, host: null, operation: ANY, permission: ANY } as const;
const EVERYTHING: AclFilter = { ...EVERY_ENTRY, resourceType: ANY, resourceName: null, patternType: ANY };

interface Change {
  readonly pattern: AclPattern;
  readonly entries: readonly Acl[];
}

/** As Kafka prints it, such as TRANSACTIONAL_ID. */
function nameOf(code: number, codes: Readonly<Record<string, number>>): string {
  const name = Object.keys(codes).find((each) => codes[each] === code) ?? 'unknown';
  return name.replace(/(?<=.)[A-Z]/g, '_$&').toUpperCase();
}

function patternText({ resourceType, resourceName, patternType }: AclPattern): string {
  const [type, kind] = [nameOf(resourceType, ResourceKind), nameOf(patternType, PATTERN_TYPES)];
  return `\`ResourcePattern(resourceType=${type}, name=${resourceName}, patternType=${kind})\``;
}

function entryLine({ principal, host, operation, permission }: Acl): string {
  const [action, type] = [nameOf(operation, Operation), nameOf(permission, Permission)];
  return `\t(principal=${principal}, host=${host}, operation=${action}, permissionType=${type})`;
}

function blocksOf(acls: readonly Acl[]): string[] {
  return [...groupBy(acls, patternText)]
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .flatMap(([pattern, entries]) => [`Current ACLs for resource ${pattern}:`, ...new Set(entries.map(entryLine)), '']);
}

async function list(router: Router, filters: readonly AclFilter[], principals: readonly string[]): Promise<void> {
  const found: Acl[] = [];
  for (const filter of filters) {
    const { resources } = await router.retry(async () =>
      check(await router.anyBroker().send(DescribeAcls, filter), 'Listing ACLs'),
    );
    for (const { acls, ...pattern } of resources) for (const entry of acls) found.push({ ...pattern, ...entry });
  }
  const ofPrincipal = (principal: string): string[] => [
    `ACLs for principal \`${principal}\``,
    ...blocksOf(found.filter((acl) => acl.principal === principal)),
  ];
  await writeLines(principals.length > 0 ? principals.flatMap(ofPrincipal) : blocksOf(found));
}

async function add(router: Router, { pattern, entries }: Change): Promise<void> {
  await router.retry(async () => {
    const { results } = await router.anyBroker().send(CreateAcls, { acls: entries });
    for (const result of results) check(result, `Adding ACLs on ${pattern.resourceName}`);
  });
  await writeLines([`Adding ACLs for resource ${patternText(pattern)}: `, ` ${entries.map(entryLine).join('\n')}`, '']);
}

/** Ctrl-C and Ctrl-D end the command, so that it neither asks on nor seems to have done its work. */
async function confirm({ pattern, entries }: Change): Promise<boolean> {
  const what = entries.length > 0 ? `remove ACLs:\n${entries.map(entryLine).join('\n')}\nfrom` : 'delete all ACLs for';
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    const answer = await new Promise<string>((resolve, reject) => {
      const message = `No answer was given, so the ACLs of ${pattern.resourceName} stay.`;
      terminal.once('close', () => reject(new MillraceError('NOT_CONFIRMED', { message })));
      terminal.question(`Are you sure you want to ${what} resource filter ${patternText(pattern)}? (y/n) `, resolve);
    });
    return answer.trim().toLowerCase() === 'y';
  } finally {
    terminal.close();
  }
}

function remove(router: Router, { pattern, entries }: Change): Promise<void> {
  const filters = entries.length > 0 ? entries : [{ ...pattern, ...EVERY_ENTRY }];
  return router.retry(async () => {
    const { results } = await router.anyBroker().send(DeleteAcls, { filters });
    for (const outcome of results.flatMap((result) => [result, ...result.acls])) {
      check(outcome, `Removing ACLs from ${pattern.resourceName}`);
    }
  });
}

export async function acls(flags: AclsFlags): Promise<void> {
  const action = exactlyOne(flags, ['list', 'add', 'remove']);
  const changing = ['add', 'remove'] as const;
  refuseStrayFlags(flags, action, {
    principal: ['list'],
    operation: changing,
    allowPrincipal: changing,
    denyPrincipal: changing,
    producer: changing,
    consumer: changing,
  });
  checkCombination(flags);
  const resources = resourcesOf(flags);
  if (action === 'list') {
    const filters = resources.length > 0 ? resources.map((each) => ({ ...each, ...EVERY_ENTRY })) : [EVERYTHING];
    const principals = principalsIn(flags.principal);
    return withRouter(flags, (router) => list(router, filters, principals));
  }
  if (resources.length === 0) {
    throw wrongCall('No resource is named.', 'Add --topic, --group, --transactional-id or --cluster.');
  }
  if (
    action === 'add' &&
    resources.some(({ patternType }) => patternType === ANY || patternType === PatternType.match)
  ) {
    throw wrongCall('With --add, --resource-pattern-type is literal or prefixed.');
  }
  if (action === 'remove' && !flags.force && !process.stdin.isTTY) {
    throw wrongCall('--remove asks before it removes, and there is no terminal to ask on.', 'Add --force.');
  }
  const changes = resources.map((pattern) => ({ pattern, entries: aclsOn(pattern, flags) }));
  await withRouter(flags, async (router) => {
    for (const change of changes) {
      if (action === 'add') await add(router, change);
      else if (flags.force || (await confirm(change))) await remove(router, change);
    }
  });
}
