import { DAY_MS } from '../common/duration.ts';
import type { LogConfig } from './api.ts';

/** Kafka's defaults. */
export const defaultLogConfig: LogConfig = {
  segmentBytes: 2 ** 30,
  segmentMs: 7 * DAY_MS,
  deletes: true,
  compacts: false,
  retentionMs: 7 * DAY_MS,
  retentionBytes: -1,
  retentionWaitsForAppend: false,
  deleteRetentionMs: DAY_MS,
  minCompactionLagMs: 0,
  maxCompactionLagMs: Number.POSITIVE_INFINITY,
  minCleanableDirtyRatio: 0.5,
  logAppendTime: false,
};

/** Until a partition is told its topic's settings, it must not remove anything. */
export const keepEverything: LogConfig = { ...defaultLogConfig, deletes: false, segmentMs: Number.POSITIVE_INFINITY };
