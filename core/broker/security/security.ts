import type { BrokerParts } from '../apis/handler.ts';

export type SecurityBasics = Pick<BrokerParts, 'config' | 'metadata' | 'clock' | 'random' | 'logger'>;

export interface Security {
  close(): void;
}

export async function openSecurity(_basics: SecurityBasics): Promise<Security> {
  return { close(): void {} };
}
