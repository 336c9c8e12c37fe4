/** A place in a user's file. Lines and columns count from 1. */
export interface FileLocation {
  readonly file?: string;
  readonly line?: number;
  readonly column?: number;
}

export interface ErrorDetails {
  /** What failed, with the values involved. */
  readonly message: string;
  /** What the user can do about it. */
  readonly hint?: string;
  readonly at?: FileLocation;
  readonly cause?: unknown;
}

/** Every error that Millrace raises on purpose. Programs match `code`, never the words. */
export class MillraceError extends Error {
  readonly code: string;
  readonly hint: string | undefined;
  readonly at: FileLocation | undefined;

  constructor(code: string, details: ErrorDetails) {
    super(details.message, details.cause === undefined ? undefined : { cause: details.cause });
    this.name = new.target.name;
    this.code = code;
    this.hint = details.hint;
    this.at = details.at;
  }
}

/** The call or the user's pipeline is wrong, so trying again cannot help. Commands exit with status 2. */
export class UsageError extends MillraceError {}

/** One record cannot be read, computed or written. Only this kind of error is subject to `onError`. */
export class BadRecordError extends MillraceError {}

function formatLocation(at: FileLocation): string {
  return [at.file, at.line, at.column].filter((part) => part !== undefined).join(':');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Where, what, and what to do, on one line. */
export function describeError(error: unknown): string {
  if (!(error instanceof MillraceError)) return messageOf(error);
  const place = error.at ? formatLocation(error.at) : '';
  return `${place && `${place}: `}${error.message}${error.hint ? ` ${error.hint}` : ''}`;
}

/** The `code` of a Node system error, such as ENOENT, or of a MillraceError. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Marks a value whose presence is an invariant of ours, so that a breach fails where it happens. */
export function present<T>(value: T | null | undefined, what: string): T {
  if (value === undefined || value === null) {
    throw new MillraceError('INTERNAL', { message: `Missing ${what}.`, hint: 'This is a bug in Millrace.' });
  }
  return value;
}
