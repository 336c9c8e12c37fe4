import { schemasOf } from '../../core/schema/registry/cache.ts';
import { type Manifest, NO_WATERMARK } from '../../core/steps/manifest.ts';
import { manifestKey } from '../../core/steps/progress-entries.ts';
import { CurrentRecord } from '../operators/current-record.ts';
import type { Claim } from './claim.ts';
import { Input } from './input.ts';
import type { TaskPlan } from './outline.ts';
import { OwnedTask } from './owned-task.ts';
import { partitionKey, type Resources } from './resources.ts';
import { schemaGateOf } from './schema-gate.ts';
import type { Session } from './session.ts';
import { Task } from './task.ts';
import { savedInput, type TaskEntry, taskKey } from './task-entry.ts';
import { Wiring } from './wiring.ts';

/** Builds a task as of its last commit, and starts fetching for it. Its stores must be restored. */
export function openTask(resources: Resources, session: Session, taskPlan: TaskPlan, claim: Claim): OwnedTask {
  const { context, group, upstream, layout, progress: own } = resources;
  const { consumer } = group;
  const { stage, partition } = taskPlan;
  const { effects, merges } = session;
  const entry = own.entries.get(taskKey(stage.name, partition)) as TaskEntry | undefined;
  const record = new CurrentRecord(partition);
  const stores = resources.stores.activate(taskPlan.id, (changelog) => session.writerOf(changelog), effects.journal);
  const surroundings = { record, effects, settings: resources.settings, clock: context.log.clock };
  const writers = session.writersOf(stage);
  const wiring = new Wiring(stage, { ...surroundings, stores, writers, merges, wake: () => consumer.wake() });
  const ends = context.mode !== 'follow';
  const inputs = stage.inputs.map((plan) => {
    const { topic } = plan;
    const key = partitionKey({ topic, partition });
    const saved = savedInput(entry, topic, layout.topicIds);
    const offset = claim.committed.get(key) ?? saved?.offset ?? claim.earliest.get(key) ?? 0;
    consumer.seek({ topic, partition, offset });
    const progress = upstream.reader(topic, partition);
    const parts = { ...surroundings, plan, consumer, progress, ends, ...wiring.input(plan) };
    const gate = schemaGateOf(plan.serdes, schemasOf(context), () => consumer.wake());
    return new Input({ ...parts, gate }, offset, saved?.highestMs ?? NO_WATERMARK);
  });
  consumer.resume(taskPlan.inputs);
  for (const operator of wiring.timed) {
    operator.closedBeforeMs =
      entry?.windows.find(({ store }) => store === operator.site.name)?.closedBeforeMs ?? NO_WATERMARK;
  }
  const task = new Task(partition, inputs, wiring, effects, !ends && entry?.pastBarrier === true);
  const last = own.entries.get(manifestKey(stage.name, partition)) as Manifest | undefined;
  return new OwnedTask(taskPlan, task, [...writers.values()], {
    ends: claim.ends,
    watermarkMs: last?.watermarkMs ?? NO_WATERMARK,
    loaded: own.manifestOfThisRun(stage.name, partition)?.loaded ?? false,
  });
}
