// CREATE CONNECTOR and its like act on the same connectors as the Connect API, under the same limits.
import { UsageError } from '../../../core/common/errors.ts';
import type { ConnectorSummary, Connectors } from '../../../sql/engine/service.ts';
import { HttpError } from '../../http/api.ts';
import type { ConnectService } from '../../http/connect/host.ts';

async function refusing(change: Promise<unknown>): Promise<void> {
  try {
    await change;
  } catch (cause) {
    if (!(cause instanceof HttpError) || cause.statusCode >= 500) throw cause;
    throw new UsageError('INVALID_CONNECTOR', { message: cause.message, cause });
  }
}

export function connectorsOf({ host, worker }: ConnectService): Connectors {
  const load = (): Promise<typeof import('../../http/connect/properties.ts')> =>
    import('../../http/connect/properties.ts');
  return {
    async list(): Promise<ConnectorSummary[]> {
      const { CLASS_KEY } = await load();
      const { taskNumbers, topicsOf } = await import('../../http/connect/managed.ts');
      return (await worker()).all().map((managed) => {
        const { context, overallStatus: status } = managed.supervisor;
        return {
          name: managed.name,
          type: context.kind === 'sink' ? 'sink' : 'source',
          className: String(managed.properties[CLASS_KEY]),
          state: status.state.toUpperCase(),
          tasks: taskNumbers(managed),
          topics: topicsOf(managed),
          trace: status.error && managed.mask(status.error),
        };
      });
    },
    async plugins(): ReturnType<Connectors['plugins']> {
      const { listPlugins } = await import('../../http/connect/plugins.ts');
      const plugins = (await listPlugins(host, true)) as { class: string; type: ConnectorSummary['type'] }[];
      return plugins.map((plugin) => ({ className: plugin.class, type: plugin.type }));
    },
    async create(
      name: string,
      type: ConnectorSummary['type'],
      config: Readonly<Record<string, string>>,
    ): Promise<void> {
      const { kind } = (await load()).classOf(config);
      if (kind !== type) {
        const hint = `Write CREATE ${kind.toUpperCase()} CONNECTOR.`;
        throw new UsageError('INVALID_CONNECTOR', { message: `The class of ${name} is that of a ${kind}.`, hint });
      }
      await refusing((await worker()).put(name, config, { mayExist: false }));
    },
    remove: async (name: string): Promise<void> => refusing((await worker()).remove(name, false)),
  };
}
