// The keys that say how to log in to a Kafka cluster: under a pipeline's `log`, and on a `kafka` source.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../core/common/errors.ts';
import type { SaslOptions, SecurityOptions } from '../core/protocol/security/options.ts';
import { ConfigError } from './connector.ts';

const PEM_KEYS = ['ca', 'cert', 'key'] as const;

export interface SslKeys extends Partial<Record<(typeof PEM_KEYS)[number] | 'passphrase', string>> {
  readonly verifyHostname?: boolean;
}

export interface LoginKeys {
  readonly ssl?: boolean | SslKeys | undefined;
  readonly sasl?: SaslOptions | undefined;
}

const text = z.string().min(1);
const pem = text.optional();

export const loginKeys: {
  ssl: z.ZodOptional<z.ZodType<boolean | SslKeys>>;
  sasl: z.ZodOptional<z.ZodType<SaslOptions>>;
} = {
  ssl: z
    .union([
      z.boolean(),
      z.strictObject({
        ca: pem,
        cert: pem,
        key: pem,
        passphrase: text.optional(),
        verifyHostname: z.boolean().optional(),
      }),
    ])
    .optional()
    .describe('`true`, or `ca`, `cert` and `key` (PEM files, or their text), `passphrase` and `verifyHostname`.'),
  sasl: z
    .discriminatedUnion('mechanism', [
      z.strictObject({
        mechanism: z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']),
        username: text,
        password: text,
      }),
      z.strictObject({ mechanism: z.literal('OAUTHBEARER'), token: text, extensions: z.record(text, text).optional() }),
    ])
    .optional()
    .describe(
      '`mechanism` (PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512), `username` and `password`; or OAUTHBEARER and `token`.',
    ),
};

export function isPemText(value: string): boolean {
  return value.includes('-----BEGIN ');
}

/** Reads the files that the keys name. Throws ConfigError. */
export async function readLogin({ ssl, sasl }: LoginKeys, directory: string): Promise<SecurityOptions> {
  if (typeof ssl !== 'object') return { ssl, sasl };
  const read = { ...ssl };
  for (const name of PEM_KEYS) {
    const value = ssl[name];
    if (value === undefined || isPemText(value)) continue;
    read[name] = await readFile(resolve(directory, value), 'utf8').catch((error: unknown) => {
      throw new ConfigError(['ssl', name], `Cannot read it: ${messageOf(error)}.`, 'Name a file in PEM.');
    });
  }
  return { ssl: read, sasl };
}
