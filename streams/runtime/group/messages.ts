// What the instances of a step tell each other, as the user data of their consumer group: JSON with a version.
import { MillraceError } from '../../../core/common/errors.ts';

const FORMAT_VERSION = 1;

export interface StageOutline {
  readonly name: string;
  readonly taskCount: number;
  readonly topics: readonly string[];
  /** Those of `topics` that the step does not make itself. */
  readonly sources: readonly string[];
  readonly isStateful: boolean;
}

/** What an instance has of each task, by task id. */
export interface Holdings {
  readonly running: readonly string[];
  /** Their state is so nearly up to date here that they could run at once. */
  readonly warm: readonly string[];
  /** Some of their state is here. */
  readonly stored: readonly string[];
  /** Their state would take a while to restore elsewhere. */
  readonly large: readonly string[];
}

export interface Peer {
  readonly instanceId: string;
  readonly url?: string | undefined;
}

/** What a member says when it joins. */
export interface Application extends Peer, Holdings {
  /** Instances can work together only if they have the same. */
  readonly shape: string;
  readonly stages: readonly StageOutline[];
  /** The group has accepted this shape before. */
  readonly isAdmitted: boolean;
  /** It would begin a task at once. Until then it is starting, or waits for other steps to start. */
  readonly isRunning: boolean;
  readonly wantsAll: boolean;
  readonly standbyReplicas: number;
}

export interface Share extends Peer {
  readonly shape: string;
  readonly active: readonly string[];
  readonly standby: readonly string[];
  /** Standby tasks that move here once they are warm. */
  readonly warming: readonly string[];
  /** It was given nothing because it was not running, and must ask once it is. */
  readonly isDeferred: boolean;
}

/** What every member is told. */
export interface Placement {
  readonly shape: string;
  readonly shares: readonly Share[];
  /** No task is on its way from one member to another. */
  readonly isSettled: boolean;
  /** A topic that has more partitions than its stage has tasks. */
  readonly grownTopic?: string | undefined;
}

export function taskIdOf(stage: string, partition: number): string {
  return `${stage}/${partition}`;
}

export function encodeMessage(value: Application | Placement): Buffer {
  return Buffer.from(JSON.stringify({ version: FORMAT_VERSION, value }));
}

export function decodeMessage<Message extends Application | Placement>(bytes: Buffer | null): Message {
  const text = bytes?.toString() ?? '';
  if (text.startsWith(`{"version":${FORMAT_VERSION},`)) return JSON.parse(text).value;
  throw new MillraceError('UNREADABLE_GROUP', {
    message: `A member of the step's consumer group does not speak version ${FORMAT_VERSION} of its protocol.`,
    hint: 'Run the same Millrace on every instance. Nothing else may join this group.',
  });
}
