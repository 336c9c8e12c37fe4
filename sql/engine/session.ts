// A session's settings and variables, and the reading of one statement under them.
import { suggestName } from '../../core/common/nearest.ts';
import type { ErrorPolicy } from '../../core/steps/step.ts';
import { excerptOf, placeOf, StatementError } from '../client/text.ts';
import { SqlError } from '../errors.ts';
import { tokenize } from '../parser/lexer.ts';
import { parseScript } from '../parser/script.ts';
import type { Statement, StatementOf } from '../parser/syntax.ts';
import { substitute } from '../parser/variables.ts';
import { DEFAULT_SETTINGS, SETTING_NAMES, type Settings, withSetting } from '../settings.ts';
import type { Report, Session } from './results.ts';
import type { EngineOptions } from './service.ts';

const ON_ERROR = 'onError';
const POLICIES: readonly ErrorPolicy[] = ['stop', 'skip', 'deadLetter'];

export const PROPERTY_NAMES: readonly string[] = [...SETTING_NAMES, ON_ERROR];

export interface Preferences {
  readonly settings: Settings;
  readonly onError: ErrorPolicy | undefined;
}

export function preferencesOf(properties: Iterable<readonly [string, string]>, offset: number = 0): Preferences {
  let settings = DEFAULT_SETTINGS;
  let onError: ErrorPolicy | undefined;
  for (const [name, value] of properties) {
    if (name.toLowerCase() !== ON_ERROR.toLowerCase()) {
      settings = withSetting(settings, name, value, offset);
      continue;
    }
    onError = POLICIES.find((policy) => policy.toLowerCase() === value.toLowerCase());
    if (!onError)
      throw new SqlError('SQL_INVALID', offset, `'${name}' cannot be '${value}'.`, suggestName(value, POLICIES));
  }
  return { settings, onError: onError ?? (settings.ksqldb ? 'skip' : undefined) };
}

/** The server's prefix is stored with each statement, so that every server and later start plans it alike. */
export function storedProperties({ properties }: Session, { topicPrefix }: EngineOptions): Record<string, string> {
  return { ...(topicPrefix && { 'ksql.output.topic.name.prefix': topicPrefix }), ...Object.fromEntries(properties) };
}

function assign(map: Map<string, string>, name: string, value: string | undefined): void {
  for (const key of [...map.keys()]) if (key.toUpperCase() === name.toUpperCase()) map.delete(key);
  if (value !== undefined) map.set(name, value);
}

export function changeSession(statement: StatementOf<'set' | 'define'>, session: Session): Report {
  if (statement.kind === 'define') {
    assign(session.variables, statement.variable, statement.value);
  } else {
    if (statement.value !== undefined) preferencesOf([[statement.setting, statement.value]], statement.offset);
    assign(session.properties, statement.setting, statement.value);
  }
  return { kind: 'report' };
}

/** This comes before parameters are bound, so that a parameter's text is never taken for a variable. */
export function fillVariables(text: string, { variables }: Session): string {
  if (variables.size === 0 || !text.includes('${')) return text;
  const byName = new Map(Array.from(variables, ([name, value]) => [name.toUpperCase(), value]));
  let filled = '';
  let end = 0;
  for (const token of tokenize(text)) {
    if (!token.text.includes('${') || token.kind === 'invalid') continue;
    const tokens = substitute(token, byName);
    const invalid = tokens.find(({ kind }) => kind === 'invalid');
    if (invalid) throw placed(new SqlError('SQL_SYNTAX', token.offset, invalid.value), text);
    // The spaces keep a value from merging with a neighbour, as two minus signs would into a comment.
    const gap = token.kind === 'variable' ? ' ' : '';
    filled += `${text.slice(end, token.offset)}${gap}${tokens.map((each) => each.text).join('')}${gap}`;
    end = token.offset + token.text.length;
  }
  return filled + text.slice(end);
}

export function parseOne(text: string, { ksqldb }: Settings): Statement {
  const [first, second] = parseScript(text, { variables: new Map(), upperCasesNames: ksqldb });
  if (!first) throw new SqlError('SQL_SYNTAX', 0, 'There is no statement here.');
  if ('error' in first) throw first.error;
  if (!second) return first.statement;
  if ('error' in second) throw second.error;
  throw new SqlError('SQL_INVALID', second.statement.offset, 'Only one statement can be run here.', 'Send each alone.');
}

/** Gives a mistake its line, column and caret. Any other error stays as it is. */
export function placed(error: unknown, text: string): unknown {
  if (!(error instanceof SqlError)) return error;
  const { code, message, hint, offset } = error;
  return new StatementError(code, { message, hint, at: placeOf(text, offset) }, excerptOf(text, offset));
}
