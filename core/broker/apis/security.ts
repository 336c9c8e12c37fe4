import { groupBy } from '../../client/partitions.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { type Acl, CreateAcls, DeleteAcls, DescribeAcls } from '../../protocol/messages/acls.ts';
import {
  AlterUserScramCredentials,
  DescribeUserScramCredentials,
  SaslAuthenticate,
  SaslHandshake,
} from '../../protocol/messages/sasl.ts';
import { SCRAM, SCRAM_MECHANISMS } from '../../protocol/security/scram.ts';
import type { Api } from '../../protocol/wire/api.ts';
import type { Fields } from '../../protocol/wire/fields.ts';
import { orRefusal, type Refusal } from '../refusal.ts';
import { checkAcl, keyOf } from '../security/acls.ts';
import { type Handler, handler, mapInTurn } from './handler.ts';

const DISABLED: Refusal = {
  errorCode: ErrorCode.SecurityDisabled,
  errorMessage: 'This broker has no authorizer. Set authorizer.class.name to StandardAuthorizer.',
};

/** A right that was just given through another broker must show here, and must not escape a removal. */
function caughtUp<Request extends Fields, Response extends Fields>(
  api: Api<Request, Response>,
  handle: NoInfer<Handler<Request, Response>['handle']>,
): Handler {
  return handler(api, async (request, context) => {
    await context.broker.members.catchUp();
    return handle(request, context);
  });
}

// A connection answers these two itself while it logs in. They come here only when there is no login to make.
export const saslHandshake: Handler = handler(SaslHandshake, () => ({ errorCode: ErrorCode.IllegalSaslState }));
export const saslAuthenticate: Handler = handler(SaslAuthenticate, () => ({
  errorCode: ErrorCode.IllegalSaslState,
  errorMessage: 'No login is under way.',
}));

export const describeAcls: Handler = caughtUp(DescribeAcls, (filter, { broker }) => {
  const { authorizer } = broker.security;
  if (!authorizer) return DISABLED;
  return orRefusal(() => ({ resources: authorizer.find(filter).map((acls) => ({ ...(acls[0] as Acl), acls })) }));
});

export const createAcls: Handler = caughtUp(CreateAcls, async ({ acls }, context) => {
  const { authorizer } = context.broker.security;
  if (!authorizer) return { results: acls.map(() => DISABLED) };
  const invalid = await mapInTurn(acls, context, (acl) => orRefusal(() => checkAcl(acl)));
  const byPattern = groupBy(
    acls.filter((_, index) => !invalid[index]),
    keyOf,
  );
  const outcomes = new Map(
    await mapInTurn(
      [...byPattern],
      context,
      async ([key, group]) => [key, await orRefusal(() => authorizer.add(key, group))] as const,
    ),
  );
  return { results: acls.map((acl, index) => invalid[index] ?? outcomes.get(keyOf(acl)) ?? {}) };
});

export const deleteAcls: Handler = caughtUp(DeleteAcls, async ({ filters }, context) => {
  const { authorizer } = context.broker.security;
  if (!authorizer) return { results: filters.map(() => DISABLED) };
  return {
    results: await mapInTurn(filters, context, (filter) =>
      orRefusal(async () => ({ acls: await authorizer.remove(filter) })),
    ),
  };
});

export const describeUsers: Handler = caughtUp(DescribeUserScramCredentials, (request, { broker }) => {
  const { all } = broker.security.users;
  const names = request.users?.length ? new Set(request.users.map(({ name }) => name)) : all.keys();
  return {
    users: Array.from(names, (name) => {
      const stored = all.get(name);
      if (!stored) return { name, errorCode: ErrorCode.ResourceNotFound, errorMessage: 'No such user is stored.' };
      const credentials = SCRAM_MECHANISMS.flatMap((mechanism) =>
        stored[mechanism] ? [{ mechanism: SCRAM[mechanism].code, iterations: stored[mechanism].iterations }] : [],
      );
      return { name, credentials };
    }),
  };
});

export const alterUsers: Handler = caughtUp(AlterUserScramCredentials, async ({ deletions, upsertions }, context) => ({
  users: await mapInTurn(
    [...groupBy([...deletions, ...upsertions], ({ name }) => name)],
    context,
    async ([name, changes]) => ({
      name,
      ...((await orRefusal(() => context.broker.security.users.alter(name, changes))) ?? {}),
    }),
  ),
}));
