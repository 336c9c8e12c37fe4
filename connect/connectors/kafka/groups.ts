// Gives consumer groups of the other cluster the same place in the copies.
import { isDeepStrictEqual } from 'node:util';
import type { Admin } from '../../../core/client/admin-api.ts';
import type { PartitionOffset } from '../../../core/client/batch-api.ts';
import { hasCode, isStaleMember } from '../../../core/client/errors.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { groupIdOf } from '../../../core/steps/names.ts';
import type { SourceContext } from '../../connector.ts';
import { matchesPattern } from '../keys.ts';
import type { KafkaConfig } from './config.ts';

const GROUPS_AT_ONCE = 50;

const keyOf = (groupId: string): string => `group/${groupId}`;

export interface Translation extends PartitionOffset {
  readonly place: string;
}

/** A group's standing in one partition of a copy. */
interface Standing {
  /** Its offset in the original, as last passed on. */
  readonly original?: number | undefined;
  /** What the mirror has set in the copy. While a move is under way, the offsets before and after it. */
  readonly given: readonly number[];
  /** The last that the group committed in the copy itself. It is never taken back over that. */
  readonly own?: number | undefined;
}

/** By place. */
type StoredGroup = Record<string, Standing>;

interface GroupMove {
  readonly groupId: string;
  readonly offsets: readonly PartitionOffset[];
  readonly after: StoredGroup;
}

/** Undefined for a partition that is not mirrored. */
type Translate = (original: PartitionOffset) => Translation | undefined;

export class GroupTranslator {
  readonly #context: SourceContext<KafkaConfig>;
  readonly #other: Admin;
  readonly #active: Set<string> = new Set();

  constructor(context: SourceContext<KafkaConfig>, other: Admin) {
    this.#context = context;
    this.#other = other;
  }

  async translateAll(translate: Translate, commit: () => Promise<void>): Promise<void> {
    const { config, pipeline } = this.#context;
    if (config.groups.length === 0) return;
    const wanted = (await this.#other.listGroups())
      .map(({ groupId }) => groupId)
      .filter((groupId) => config.groups.some((pattern) => matchesPattern(pattern, groupId)))
      .filter((groupId) => !groupId.startsWith(groupIdOf(pipeline, '')));
    // Records wait meanwhile, and the other cluster may be far away.
    while (wanted.length > 0) {
      const plans = wanted.splice(0, GROUPS_AT_ONCE).map((groupId) => this.#plan(groupId, translate));
      const moves = (await Promise.all(plans)).flat();
      // A move is on record before it is made, or after a crash it would pass for the group's own commit.
      // The commit also fails for an instance that no longer owns the source.
      if (moves.length > 0) await commit();
      await Promise.all(moves.map((move) => this.#move(move)));
    }
  }

  async #plan(groupId: string, translate: Translate): Promise<GroupMove[]> {
    const { admin, state } = this.#context;
    const wanted = (await this.#other.listGroupOffsets(groupId)).flatMap((original) => {
      const translation = translate(original);
      return translation ? [{ ...translation, original: original.offset }] : [];
    });
    if (wanted.length === 0 || (await this.#isActive(groupId))) return [];
    const committed = new Map(
      (await admin.listGroupOffsets(groupId)).map((each) => [partitionName(each), each.offset]),
    );
    const before = (state.get(keyOf(groupId)) ?? {}) as StoredGroup;
    const [during, after] = [{ ...before }, { ...before }];
    const offsets: PartitionOffset[] = [];
    for (const { place, original, ...translation } of wanted) {
      const current = committed.get(partitionName(translation));
      const last = before[place];
      const isOwn = current !== undefined && !last?.given.includes(current);
      const own = isOwn || current === undefined ? current : last?.own;
      // An offset that the group has set here itself gives way only to newer progress over there.
      const offset = isOwn && original === last?.original ? current : Math.max(translation.offset, own ?? 0);
      const standing = { original, given: offset === own ? [] : [offset], ...(own !== undefined && { own }) };
      after[place] = standing;
      during[place] = standing;
      if (offset === current) continue;
      const given = isOwn || current === undefined ? [offset] : [current, offset];
      during[place] = { ...standing, original: last?.original, given };
      offsets.push({ ...translation, offset });
    }
    if (!isDeepStrictEqual(during, before)) state.put(keyOf(groupId), during);
    return offsets.length > 0 ? [{ groupId, offsets, after }] : [];
  }

  async #move({ groupId, offsets, after }: GroupMove): Promise<void> {
    const { admin, state } = this.#context;
    try {
      await admin.alterGroupOffsets(groupId, offsets);
    } catch (error) {
      // A member has joined meanwhile, and the coordinator takes offsets only from members.
      if (isStaleMember(error) || hasCode(error, ErrorCode.NonEmptyGroup)) return;
      throw error;
    }
    state.put(keyOf(groupId), after);
  }

  async #isActive(groupId: string): Promise<boolean> {
    const { admin, logger, name } = this.#context;
    const [group] = await admin.describeGroups([groupId]);
    if (!group?.members.length) {
      this.#active.delete(groupId);
      return false;
    }
    if (!this.#active.has(groupId)) logger.info(`${name} leaves the group ${groupId} alone while it has members here.`);
    this.#active.add(groupId);
    return true;
  }
}
