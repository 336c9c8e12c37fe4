// The queries that were stored through the server, as `millrace reset` and `destroy` need to see them.
import { present } from '../../../core/common/errors.ts';
import { commandTopic } from '../../../sql/engine/service.ts';
import { topicsRead } from '../../../sql/engine/state.ts';
import { readStoredState } from '../../../sql/engine/stored-queries.ts';
import { plannedQuery } from '../../../sql/plan-script.ts';
import type { Pipeline, PlannedStep } from '../../pipeline/pipeline.ts';
import type { Workspace } from '../../pipeline/workspace.ts';

/** The pipeline with each stored query as a further step, named by its id. */
export async function withStoredQueries(
  pipeline: Pipeline,
  { log, instanceId, directory }: Workspace,
): Promise<Pipeline> {
  const { name, onError, relations, functions } = pipeline;
  const state = await readStoredState({
    log,
    name,
    instanceId,
    stateDirectory: directory,
    onError,
    relations,
    functions,
    topicSettings: () => undefined,
    writersOf: () => [],
  });
  const queries = [...state.queries.values()];
  const steps = queries.map(
    (query): PlannedStep => ({
      name: query.id,
      kind: 'query',
      at: undefined,
      onError: query.onError ?? onError,
      reads: topicsRead(query),
      writes: query.plan ? [query.plan.output.relation.topic] : [],
      create: (context) => plannedQuery(query.id, present(query.plan, `a plan for ${query.id}`)).create(context),
    }),
  );
  // What an INSERT writes to has other writers.
  const shared = queries.flatMap(({ id, plan }) => (plan && id.startsWith('INSERT') ? plan.output.relation.topic : []));
  return { ...pipeline, steps: [...pipeline.steps, ...steps], sharedTopics: [...pipeline.sharedTopics, ...shared] };
}

export async function forgetStoredStatements({ name }: Pipeline, { log }: Workspace): Promise<void> {
  await log.admin.deleteTopics([commandTopic(name)], { ifExists: true });
}
