// The statements that ask something of a running engine.
import { SqlError } from '../errors.ts';
import type { Cursor } from './cursor.ts';
import { parseQuery } from './query.ts';
import type { Command, Listing } from './syntax.ts';

const LISTINGS = [
  'STREAMS',
  'TABLES',
  'TOPICS',
  'QUERIES',
  'TYPES',
  'FUNCTIONS',
  'PROPERTIES',
  'VARIABLES',
  'CONNECTORS',
] as const;

export function parseCommand(cursor: Cursor): Command {
  const { offset } = cursor;
  if (cursor.at('SELECT') || cursor.at('WITH')) return { kind: 'select', query: parseQuery(cursor), offset };
  if (cursor.acceptOneOf(['SHOW', 'LIST'])) return parseShow(cursor, offset);
  if (cursor.accept('DESCRIBE')) return parseDescribe(cursor, offset);
  if (cursor.accept('PRINT')) return parsePrint(cursor, offset);
  if (cursor.at('RUN')) {
    const hint = 'Only `millrace sql` reads files. A pipeline lists its scripts under `sql`.';
    throw new SqlError('SQL_INVALID', offset, 'RUN SCRIPT is a command of the shell.', hint);
  }
  const word = cursor.acceptOneOf(['PAUSE', 'RESUME', 'TERMINATE']);
  if (!word) throw cursor.unexpected('a statement');
  const queryId = cursor.accept('ALL') ? undefined : cursor.joinedName("a query's id or ALL");
  return { kind: word.toLowerCase() as Lowercase<typeof word>, queryId, offset };
}

function parseShow(cursor: Cursor, offset: number): Command {
  const common = { kind: 'show', extended: false, all: false, offset } as const;
  if (cursor.accept('CONNECTOR', 'PLUGINS')) return { ...common, what: 'connectorPlugins' };
  const side = cursor.acceptOneOf(['SOURCE', 'SINK']);
  if (side) {
    cursor.expect('CONNECTORS');
    return { ...common, what: 'connectors', connectorType: side === 'SINK' ? 'sink' : 'source' };
  }
  const all = cursor.accept('ALL');
  const word = cursor.acceptOneOf(all ? ['TOPICS'] : LISTINGS);
  if (!word) throw cursor.unexpected(all ? 'TOPICS' : `one of ${LISTINGS.join(', ')}`);
  return { ...common, what: word.toLowerCase() as Listing, all, extended: cursor.accept('EXTENDED') };
}

function parseDescribe(cursor: Cursor, offset: number): Command {
  const hasMore = cursor.peek(1).kind !== 'end';
  const extendedFirst = hasMore && cursor.accept('EXTENDED');
  const plural = cursor.acceptOneOf(['STREAMS', 'TABLES']);
  if (plural) {
    const role = plural === 'STREAMS' ? 'stream' : 'table';
    return { kind: 'describeAll', role, extended: extendedFirst || cursor.accept('EXTENDED'), offset };
  }
  const word = hasMore ? cursor.acceptOneOf(['FUNCTION', 'CONNECTOR']) : undefined;
  const what = word === undefined ? 'relation' : word === 'FUNCTION' ? 'function' : 'connector';
  const name = cursor.anyName('a name');
  return { kind: 'describe', what, name, extended: extendedFirst || cursor.accept('EXTENDED'), offset };
}

function parsePrint(cursor: Cursor, offset: number): Command {
  const topic =
    cursor.peek().kind === 'string'
      ? { offset: cursor.offset, text: cursor.next().value, quoted: true }
      : cursor.joinedName('a topic');
  const fromBeginning = cursor.accept('FROM', 'BEGINNING');
  const interval = cursor.acceptOneOf(['INTERVAL', 'SAMPLE']) && cursor.wholeNumber('a whole number of records');
  const limit = cursor.accept('LIMIT') ? cursor.wholeNumber('a whole number of records') : undefined;
  return { kind: 'print', topic, fromBeginning, interval, limit, offset };
}
