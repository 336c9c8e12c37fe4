import { defineApi } from '../wire/api.ts';
import { arrayOf, bytes, int8, int32, int64, listOf, string } from '../wire/fields.ts';
import { errorCode, errorMessage, throttleTimeMs } from './common.ts';

/** After version 0, the tokens travel as bare frames and not in SaslAuthenticate. */
export const SaslHandshake = defineApi(
  'SaslHandshake',
  { key: 17, versions: [0, 1] },
  { mechanism: string },
  { errorCode, mechanisms: arrayOf(string).or([]) },
);

export const SaslAuthenticate = defineApi(
  'SaslAuthenticate',
  { key: 36, versions: [0, 2], flexibleSince: 2 },
  { token: bytes },
  { errorCode, errorMessage, token: bytes.or(Buffer.alloc(0)), sessionLifetimeMs: int64.since(1) },
);

export const DescribeUserScramCredentials = defineApi(
  'DescribeUserScramCredentials',
  { key: 50, versions: [0, 0], flexibleSince: 0 },
  { users: listOf({ name: string }).nullable() },
  {
    throttleTimeMs,
    errorCode,
    errorMessage,
    users: listOf({
      name: string,
      errorCode,
      errorMessage,
      credentials: listOf({ mechanism: int8, iterations: int32 }).or([]),
    }).or([]),
  },
);

export const AlterUserScramCredentials = defineApi(
  'AlterUserScramCredentials',
  { key: 51, versions: [0, 0], flexibleSince: 0 },
  {
    deletions: listOf({ name: string, mechanism: int8 }).or([]),
    upsertions: listOf({ name: string, mechanism: int8, iterations: int32, salt: bytes, saltedPassword: bytes }).or([]),
  },
  { throttleTimeMs, users: listOf({ name: string, errorCode, errorMessage }) },
);
