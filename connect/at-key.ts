import { UsageError } from '../core/common/errors.ts';
import { ConfigError } from './connector.ts';

/** Runs work that reads a key's value, and reports a mistake in that value at the key. */
export function atKey<Result>(path: ConfigError['path'], work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof UsageError ? new ConfigError(path, error.message, error.hint) : error;
  }
}
