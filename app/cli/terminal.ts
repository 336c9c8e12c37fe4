// Everything for people goes to stderr, and stdout is left for data.
import type { LogFields, Logger } from '../../core/common/logger.ts';

const CLEAR_LINE = '\r\u001b[2K';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
type Level = (typeof LOG_LEVELS)[number];
const LABELS: Readonly<Record<Level, string>> = { debug: 'debug: ', info: '', warn: 'warning: ', error: 'error: ' };

export interface LogFormatFlags {
  readonly logFormat?: 'text' | 'json';
  readonly logLevel?: Level;
}

let statusShown = false;
let leastLevel: Level = 'info';
let jsonLog: Record<Level, (fields: LogFields, message: string) => void> | undefined;

/** Messages quote users' data, which must not be able to steer the terminal. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) =>
    JSON.stringify(control)
      .slice(1, -1)
      .replace(/\p{Cc}/u, '\ufffd'),
  );
}

export function clearStatus(): void {
  if (statusShown) process.stderr.write(CLEAR_LINE);
  statusShown = false;
}

/** One line that is redrawn in place. It shows only on a terminal. */
export function showStatus(text: string): void {
  if (!process.stderr.isTTY || jsonLog) return;
  process.stderr.write(CLEAR_LINE + printable(text).slice(0, (process.stderr.columns || 80) - 1));
  statusShown = true;
}

export function printLine(text: string): void {
  if (jsonLog) {
    terminalLogger.info(text);
    return;
  }
  clearStatus();
  process.stderr.write(`${printable(text)}\n`);
}

export function logsAreJson(): boolean {
  return jsonLog !== undefined;
}

/** A command that runs until it is stopped writes for a log collector, unless a person is watching. */
export async function setUpLogs({ logFormat, logLevel = 'info' }: LogFormatFlags, isService: boolean): Promise<void> {
  leastLevel = logLevel;
  if (logFormat ? logFormat === 'text' : !isService || process.stderr.isTTY) return;
  const { default: pino } = await import('pino');
  jsonLog = pino(
    {
      level: 'debug',
      messageKey: 'message',
      errorKey: 'error',
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      // An error's other properties can hold a connection's settings.
      serializers: { error: (error: unknown) => (error instanceof Error ? error.stack : String(error)) },
    },
    process.stderr,
  );
}

/** A message names its step itself, and the others are for a collector or a bug report. */
const UNSPOKEN_FIELDS: ReadonlySet<string> = new Set(['step', 'code', 'error', 'stack']);

function withFields(message: string, fields: LogFields): string {
  const details = Object.entries(fields)
    .filter(([name, value]) => !UNSPOKEN_FIELDS.has(name) && value !== undefined && !message.includes(String(value)))
    .map(([name, value]) => `${name}: ${value}`);
  return details.length === 0 ? message : `${message} (${details.join(', ')})`;
}

function logAt(level: Level): Logger[Level] {
  return (message: string, fields: LogFields = {}): void => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(leastLevel)) return;
    if (jsonLog) jsonLog[level](fields, message);
    else printLine(LABELS[level] + withFields(message, fields));
  };
}

export const terminalLogger: Logger = {
  debug: logAt('debug'),
  info: logAt('info'),
  warn: logAt('warn'),
  error: logAt('error'),
};
