import { DAY_MS } from '../../core/common/duration.ts';
import type { TopicSchema } from '../../core/schema/types.ts';
import { located, SqlError } from '../errors.ts';
import { zoneNamed } from '../functions/time-texts.ts';
import { LIMITS } from '../limits.ts';
import type { Query } from '../parser/syntax.ts';
import type { Windows } from './plan.ts';
import type { Scope } from './scope.ts';

export function analyzeWindow({ window, emit }: Query, scope: Scope, aggregates: boolean): Windows | undefined {
  const isFinal = emit?.kind === 'final';
  if (!window) {
    if (!isFinal) return undefined;
    throw new SqlError(
      'SQL_INVALID',
      emit.offset,
      'With no WINDOW, no row is ever final.',
      'Add a WINDOW, or write EMIT CHANGES.',
    );
  }
  const { sizeMs, advanceMs, retentionMs, timeZone, offset } = window;
  if (!aggregates)
    throw new SqlError(
      'SQL_INVALID',
      offset,
      'WINDOW needs a GROUP BY or an aggregate function.',
      'Add one, or remove the WINDOW.',
    );
  if (scope.isTable) {
    const message = `WINDOW needs a stream, but ${scope.sources[0]?.relation.name} is a table.`;
    throw new SqlError('SQL_INVALID', offset, message, 'Remove the WINDOW.');
  }
  const zone = timeZone && located('SQL_INVALID', timeZone.offset, () => zoneNamed(timeZone.name));
  if (retentionMs !== undefined && retentionMs < sizeMs + (window.graceMs ?? 0)) {
    throw new SqlError(
      'SQL_INVALID',
      offset,
      "A window's RETENTION must cover its size and its grace period.",
      'Raise it.',
    );
  }
  if (advanceMs !== undefined && sizeMs / advanceMs > LIMITS.hops) {
    throw new SqlError('SQL_LIMIT', offset, `A record can be in at most ${LIMITS.hops} windows.`, 'Raise ADVANCE BY.');
  }
  const graceMs = window.graceMs ?? (isFinal ? 0 : Math.max(DAY_MS - sizeMs, 0));
  const closing = { graceMs, emit: isFinal ? 'final' : 'changes' } as const;
  if (window.kind === 'session') return { ...closing, gapMs: sizeMs };
  return advanceMs === undefined ? { ...closing, sizeMs, zone } : { ...closing, sizeMs, zone, advanceMs };
}

export function layoutOf(windows: Windows): NonNullable<TopicSchema['window']> {
  // Windows in a zone vary in length, so their keys hold both bounds, as those of sessions do.
  return 'gapMs' in windows || windows.zone ? { kind: 'session' } : { kind: 'time', sizeMs: windows.sizeMs };
}
