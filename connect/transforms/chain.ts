// Runs a step's transforms one after another.
import { BadRecordError, messageOf } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import { ConfigError, type SourceTable } from '../connector.ts';
import { matchesPattern } from '../connectors/keys.ts';
import type { Change, Transform, TransformPlan } from '../transform.ts';

export interface ChainLink {
  /** As the pipeline wrote it. */
  readonly type: string;
  readonly transform: Transform;
  readonly config: unknown;
  /** Patterns of the tables that it is limited to. */
  readonly tables: readonly string[] | undefined;
}

export interface ChainPlan {
  readonly tables: readonly SourceTable[];
  /** Missing where rows pass as they are. */
  readonly apply: ((change: Change) => Change | undefined) | undefined;
}

/** By its name in SQL, its topic, or the topic's last parts, so `public.users` finds `crm.public.users`. */
function isNamed({ name, topic }: SourceTable, pattern: string): boolean {
  const wanted = pattern.toLowerCase();
  const texts = [name.toLowerCase(), topic.toLowerCase()];
  return texts.some((text) => matchesPattern(wanted, text) || matchesPattern(`*.${wanted}`, text));
}

function planLink(link: ChainLink, index: number, table: SourceTable): TransformPlan {
  if (link.tables && !link.tables.some((pattern) => isNamed(table, pattern))) return {};
  try {
    return link.transform.plan(link.config, table);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new ConfigError(['transforms', index, ...error.path], error.message, error.hint);
  }
}

function applyLink({ type }: ChainLink, plan: TransformPlan, change: Change): Change | undefined {
  try {
    return plan.apply ? plan.apply({ row: change.row, deleted: change.deleted }) : { ...change, table: 0 };
  } catch (cause) {
    const known = cause instanceof BadRecordError ? cause : undefined;
    const message = `The transform ${type} failed: ${messageOf(cause)}`;
    throw new BadRecordError(known?.code ?? 'TRANSFORM_FAILED', { message, hint: known?.hint, cause });
  }
}

export function planChain(links: readonly ChainLink[], table: SourceTable, index: number = 0): ChainPlan {
  const link = links[index];
  if (!link) return { tables: [table], apply: undefined };
  const plan = planLink(link, index, table);
  const branches = (plan.tables ?? [table]).map((each) => planChain(links, each, index + 1));
  const tables = branches.flatMap((branch) => branch.tables);
  if (!plan.apply && branches.every(({ apply }) => !apply)) return { tables, apply: undefined };
  const firsts = branches.map((_, at) => branches.slice(0, at).reduce((count, each) => count + each.tables.length, 0));
  const apply = (change: Change): Change | undefined => {
    const own = applyLink(link, plan, change);
    if (!own) return undefined;
    const branch = branches[own.table ?? 0];
    if (!branch || !Array.isArray(own.row)) {
      throw new BadRecordError('TRANSFORM_FAILED', {
        message: `The transform ${link.type} gave no row of its tables.`,
      });
    }
    const result = branch.apply ? branch.apply(own) : { ...own, table: 0 };
    return result && { ...result, table: (firsts[own.table ?? 0] ?? 0) + (result.table ?? 0) };
  };
  return { tables, apply };
}

/** A misspelt table would silently go without its transform, which may be a mask. */
export function checkTablesAreNamed(links: readonly ChainLink[], first: readonly SourceTable[]): void {
  let tables = first;
  for (const [index, link] of links.entries()) {
    const stray = link.tables?.find((pattern) => !tables.some((table) => isNamed(table, pattern)));
    if (stray !== undefined && tables.length > 0) {
      const names = tables.map(({ topic }) => topic);
      throw new ConfigError(['transforms', index, 'tables'], `No table matches "${stray}".`, suggestName(stray, names));
    }
    tables = tables.flatMap((table) => planLink(link, index, table).tables ?? [table]);
  }
}
