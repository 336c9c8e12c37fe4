import { arrayOf, type Field, int16, int32, listOf, string } from '../wire/fields.ts';

/** Tags from here on are Millrace's own. They travel only between the brokers of a cluster. */
export const PEER_TAGS = 10_000;

export const errorCode: Field<number, number, true> = int16.or(0);
export const errorMessage: Field<string | null, string | null, true> = string.nullable();
export const throttleTimeMs: Field<number, number, true> = int32.or(0);
/** Kafka's value for "not asked for". */
export const authorizedOperations: Field<number, number, true> = int32.or(-(2 ** 31));

export const partitionsByTopic = listOf({ name: string, partitions: arrayOf(int32) });
export const errorsByPartition = listOf({ name: string, partitions: listOf({ partition: int32, errorCode }) });
