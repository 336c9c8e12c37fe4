import { Cluster } from '../../../core/client/cluster/cluster.ts';
import { remoteSettingsOf } from '../../../core/client/cluster/connect.ts';
import { Router } from '../../../core/client/cluster/router.ts';
import { terminalLogger } from '../terminal.ts';
import { type ClientFlags, clientProperties, connectionOptions } from './client-properties.ts';

/** For a tool whose requests the admin client does not make. */
export async function withRouter(flags: ClientFlags, work: (router: Router) => Promise<unknown>): Promise<void> {
  const properties = await clientProperties(flags);
  const { bootstrap, ...options } = connectionOptions(properties);
  properties.warnOfUnread();
  const router = new Router(new Cluster(await remoteSettingsOf(bootstrap, { ...options, logger: terminalLogger })));
  try {
    await work(router);
  } finally {
    router.close();
  }
}
