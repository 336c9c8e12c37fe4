import { collectDefaultMetrics, type Metric, Registry } from 'prom-client';
import type { Observed } from '../console/host.ts';
import { type Family, logFamilies, stepFamilies } from './families.ts';
import type { Survey } from './survey.ts';

export const CONTENT_TYPE: string = Registry.PROMETHEUS_CONTENT_TYPE;

const ofProcess = new Registry();
collectDefaultMetrics({ register: ofProcess });
// These are gauges with the ending of a counter, which promtool refuses. Each has a twin without it.
for (const name of ['handles', 'requests', 'resources']) ofProcess.removeSingleMetric(`nodejs_active_${name}_total`);

/** prom-client's own histograms cannot be given counts that were kept elsewhere. Its registry needs only this. */
function metricOf(family: Family): Metric {
  return { ...family, get: (): Family => family } as unknown as Metric;
}

/** A registry is made for each scrape, so a step or topic that has gone leaves no series behind. */
export async function exposition(observed: Observed, survey: Survey): Promise<string> {
  const registry = Registry.merge([ofProcess]);
  for (const family of [...stepFamilies(survey.steps), ...(await logFamilies(observed, survey))]) {
    registry.registerMetric(metricOf(family));
  }
  return registry.metrics();
}
