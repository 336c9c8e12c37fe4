// The entry of a worker thread. It is one more instance of each query and job.
import { parentPort, workerData } from 'node:worker_threads';
import { createClient } from '../../../core/client/client.ts';
import { clientSettingsOf, connectToCluster } from '../../../core/client/cluster/connect.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { present } from '../../../core/common/errors.ts';
import type { LogFields, Logger } from '../../../core/common/logger.ts';
import { maskOf } from '../../../core/common/secrets.ts';
import { portTransport } from '../../../core/protocol/port-transport.ts';
import { StepMeter } from '../../../core/steps/meter.ts';
import type { Step } from '../../../core/steps/step.ts';
import { takeTimings } from '../../metrics/timings.ts';
import { stepsOfRecipe } from '../recipe.ts';
import { type Command, type Notice, type PlainContext, plainError, type ThreadSetup } from './messages.ts';

const COUNTERS_INTERVAL_MS = 250;

const setup: ThreadSetup = workerData;
const parent = present(parentPort, 'main thread');
const open: Map<string, { readonly step: Step; readonly meter: StepMeter; stopper: AbortController }> = new Map();

function tell(notice: Notice): void {
  parent.postMessage(notice);
}

function tellCounters(): void {
  for (const [step, { meter }] of open) tell({ step, timings: takeTimings(meter) });
  tell({ counters: new Map(Array.from(open, ([name, { step }]) => [name, { ...step.counters }])) });
}

function logAt(level: keyof Logger): Logger[keyof Logger] {
  return (message: string, fields: LogFields = {}): void => {
    const plain = Object.entries(fields).filter(([, value]) => Object(value) !== value || value instanceof Error);
    tell({ level, message, fields: Object.fromEntries(plain) });
  };
}

const logger: Logger = { debug: logAt('debug'), info: logAt('info'), warn: logAt('warn'), error: logAt('error') };
const planned = await stepsOfRecipe(setup.recipe);
const log: LogClient = setup.port
  ? createClient({ ...clientSettingsOf({ ...setup.connection, logger }), transport: portTransport(setup.port) })
  : await connectToCluster(present(setup.connection.bootstrap, 'cluster'), { ...setup.connection, logger });

async function start(context: PlainContext): Promise<void> {
  const meter = new StepMeter(log.clock);
  const step = await present(
    planned.find(({ name }) => name === context.name),
    `step ${context.name}`,
  ).create({
    ...context,
    log,
    meter,
    mask: maskOf(setup.secrets),
    topicSettings: (topic) => setup.topics.get(topic),
    writersOf: (topic) => setup.steps.filter(({ writes }) => writes.includes(topic)),
  });
  open.set(context.name, { step, meter, stopper: new AbortController() });
  await step.start();
}

async function obey(command: Command): Promise<void> {
  if (command.action === 'start') return start(command.context);
  const opened = open.get(command.step);
  if (command.action === 'stop') opened?.stopper.abort();
  if (command.action === 'run') await opened?.step.run(opened.stopper.signal);
  if (command.action === 'close') await opened?.step.close().finally(() => open.delete(command.step));
}

parent.on('message', (command: Command) => {
  void obey(command)
    .then((): undefined => undefined, plainError)
    .then((error) => {
      tellCounters();
      tell({ id: command.id, error });
    });
});
setInterval(tellCounters, COUNTERS_INTERVAL_MS);
