import { UsageError } from '../common/errors.ts';
import type { Fields, ReadStruct } from '../protocol/wire/fields.ts';
import type { Structure } from '../protocol/wire/structure.ts';

/** A newer record is refused: a coordinator that read only the part it knows would store that back without the rest. */
export function decodeStored<F extends Fields>(structure: Structure<F>, bytes: Buffer, newest: number): ReadStruct<F> {
  const version = bytes.readInt16BE(0);
  if (version <= newest) return structure.decodeVersioned(bytes, newest);
  throw new UsageError('UNSUPPORTED_DATA_FORMAT', {
    message: `A record of a group or transaction has format version ${version}, and this Millrace reads up to ${newest}.`,
    hint: 'Use the version of Millrace that wrote it, or a newer one.',
  });
}
