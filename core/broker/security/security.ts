import type { BrokerParts } from '../apis/handler.ts';
import { Authorizer } from './authorizer.ts';
import { Users } from './users.ts';

export const ANONYMOUS = 'User:ANONYMOUS';

export type SecurityBasics = Pick<BrokerParts, 'config' | 'metadata' | 'logger'>;

export interface Security {
  readonly users: Users;
  /** With none, whoever is let in may do anything. */
  readonly authorizer: Authorizer | undefined;
  close(): void;
}

export async function openSecurity({ config, metadata, logger }: SecurityBasics): Promise<Security> {
  const users = new Users(metadata);
  const authorizer = config.text('authorizer.class.name') ? new Authorizer(metadata, config) : undefined;
  const close = (): void => {
    users.close();
    authorizer?.close();
  };
  try {
    await users.open(logger);
    await authorizer?.open(logger);
  } catch (error) {
    close();
    throw error;
  }
  return { users, authorizer, close };
}
