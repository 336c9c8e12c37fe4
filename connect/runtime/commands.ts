// What can be asked of a connector. Commands are plain data, so that they can travel to its owner.
import { UsageError } from '../../core/common/errors.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { alterOffsets, type ConnectorOffset } from './offsets.ts';
import type { Supervisor, SupervisorOptions } from './supervisor.ts';

/** Each can be carried out twice, as it is when an owner dies before it has answered. */
export type Command =
  | { readonly kind: 'settle' | 'restart' | 'replay' | 'destroy' }
  | { readonly kind: 'offsets'; readonly changes: readonly ConnectorOffset[] | 'reset' }
  | { readonly kind: 'snapshot'; readonly tables: readonly string[] };

export interface Commandable extends Pick<SupervisorOptions, 'create'> {
  /** The topics that it reads. */
  reads(): Promise<readonly string[]> | readonly string[];
  destroy?(context: StepContext): Promise<void>;
}

/** Only the connector's owner may call it. */
export async function perform(supervisor: Supervisor, connector: Commandable, command: Command): Promise<void> {
  const { name } = supervisor.context;
  switch (command.kind) {
    case 'offsets':
      return supervisor.whileClosed(async (context) => {
        if (supervisor.target === 'stopped') return alterOffsets(context, await connector.reads(), command.changes);
        const message = `Offsets can change only in the STOPPED state. First PUT /connectors/${name}/stop.`;
        throw new UsageError('NOT_STOPPED', { message });
      });
    case 'snapshot':
      return supervisor.whileClosed(async (context) =>
        (await import('./source-step.ts')).snapshotSource(await connector.create(context), command.tables),
      );
    case 'destroy':
      return supervisor.whileClosed(async (context) => {
        await context.tenure?.confirm();
        if (connector.destroy) return connector.destroy(context);
        throw new UsageError('NOT_REMOVABLE', { message: `${name} belongs to the pipeline's file.` });
      });
    default:
      if (command.kind !== 'settle') void supervisor.reopen({ replays: command.kind === 'replay' });
      return supervisor.settled();
  }
}
