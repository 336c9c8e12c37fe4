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

export interface Translation extends PartitionOffset {
  readonly place: string;
}

/** For each place: the group's last offset in the original, and the last that the mirror gave it in the copy. */
type StoredGroup = Record<string, { readonly original: number; readonly given?: number | undefined }>;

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

  async translateAll(translate: Translate): Promise<void> {
    const { config, pipeline } = this.#context;
    if (config.groups.length === 0) return;
    const wanted = (await this.#other.listGroups())
      .map(({ groupId }) => groupId)
      .filter((groupId) => config.groups.some((pattern) => matchesPattern(pattern, groupId)))
      .filter((groupId) => !groupId.startsWith(groupIdOf(pipeline, '')));
    // Records wait meanwhile, and the other cluster may be far away.
    while (wanted.length > 0) {
      await Promise.all(wanted.splice(0, GROUPS_AT_ONCE).map((groupId) => this.#translate(groupId, translate)));
    }
  }

  async #translate(groupId: string, translate: Translate): Promise<void> {
    const { admin, state } = this.#context;
    const wanted = (await this.#other.listGroupOffsets(groupId)).flatMap((original) => {
      const translation = translate(original);
      return translation ? [{ ...translation, original: original.offset }] : [];
    });
    if (wanted.length === 0 || (await this.#isActive(groupId))) return;
    const committed = new Map(
      (await admin.listGroupOffsets(groupId)).map((each) => [partitionName(each), each.offset]),
    );
    const before = (state.get(`group/${groupId}`) ?? {}) as StoredGroup;
    const after = { ...before };
    const moves: PartitionOffset[] = [];
    for (const { place, original, ...translation } of wanted) {
      const current = committed.get(partitionName(translation));
      const last = before[place];
      const isUntouched = current === undefined || current === last?.given || current === translation.offset;
      // An offset that the group has set here itself gives way only to newer progress over there.
      const follows = isUntouched || (original !== last?.original && translation.offset > current);
      if (follows && current !== translation.offset) moves.push(translation);
      after[place] = follows ? { original, given: translation.offset } : { original };
    }
    try {
      if (moves.length > 0) await admin.alterGroupOffsets(groupId, moves);
    } catch (error) {
      // A member has joined meanwhile, and the coordinator takes offsets only from members.
      if (isStaleMember(error) || hasCode(error, ErrorCode.NonEmptyGroup)) return;
      throw error;
    }
    if (!isDeepStrictEqual(after, before)) state.put(`group/${groupId}`, after);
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
