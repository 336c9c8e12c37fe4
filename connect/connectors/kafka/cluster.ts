import { resolve } from 'node:path';
import { connectToCluster } from '../../../core/client/cluster/connect.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { UsageError } from '../../../core/common/errors.ts';
import type { Clock } from '../../../core/platform/clock.ts';
import { isPemText, readLogin } from '../../cluster-keys.ts';
import { ConfigError, type ConnectorSetup } from '../../connector.ts';
import { refuseOutside } from '../file/confinement.ts';
import type { KafkaConfig } from './config.ts';

/** Short, so that an outage soon shows in the step's status. The step is then tried again. */
const RETRY_TIMEOUT_MS = 10_000;

/** It connects on first use. */
export async function otherCluster(
  setup: ConnectorSetup<KafkaConfig> & { readonly clock?: Clock },
): Promise<LogClient> {
  const { config, directory, clock } = setup;
  const { bootstrap, ssl } = config;
  for (const pem of typeof ssl === 'object' ? [ssl.ca, ssl.cert, ssl.key] : []) {
    if (pem !== undefined && !isPemText(pem)) refuseOutside(setup, resolve(directory, pem), 'ssl');
  }
  const options = { ...(await readLogin(config, directory)), clock, retryTimeoutMs: RETRY_TIMEOUT_MS };
  return connectToCluster(bootstrap.join(','), { ...options, clientId: 'millrace-mirror' }).catch((error: unknown) => {
    throw error instanceof UsageError ? new ConfigError([], error.message, error.hint) : error;
  });
}
