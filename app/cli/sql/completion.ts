import type { Connection } from '../../../sql/client/connection.ts';
import { KEYWORDS } from '../../../sql/client/keywords.ts';

const TIMEOUT_MS = 3000;

/** The first column of a statement's rows. With no answer there is simply less to offer. */
async function namesFrom(connection: Connection, sql: string): Promise<string[]> {
  const names: string[] = [];
  try {
    const { batches } = await connection.run(sql, [], AbortSignal.timeout(TIMEOUT_MS));
    for await (const batch of batches) names.push(...batch.map(({ values }) => String(values[0])));
  } catch {
    return [];
  }
  return names.filter((name) => /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name));
}

/** Keywords, functions, streams, tables and queries, and the columns of whatever the statement names. */
export async function complete(connection: Connection, statement: string, line: string): Promise<[string[], string]> {
  const start = /[\p{L}\p{N}_]*$/u.exec(line)?.[0] ?? '';
  if (start === '') return [[], start];
  const show = (what: string): Promise<string[]> => namesFrom(connection, `SHOW ${what};`);
  const [streams, tables, functions, queries] = await Promise.all([
    show('STREAMS'),
    show('TABLES'),
    show('FUNCTIONS'),
    show('QUERIES'),
  ]);
  const words = new Set(statement.toUpperCase().split(/[^\p{L}\p{N}_]+/u));
  const named = [...streams, ...tables].filter((name) => words.has(name.toUpperCase()));
  const columns = await Promise.all(named.map((name) => namesFrom(connection, `DESCRIBE \`${name}\`;`)));
  const isLower = start === start.toLowerCase();
  const builtIn = [...KEYWORDS, ...functions].map((word) => (isLower ? word.toLowerCase() : word));
  const choices = [...streams, ...tables, ...queries, ...columns.flat(), ...builtIn]
    .filter((name) => name.toUpperCase().startsWith(start.toUpperCase()))
    .map((name) => start + name.slice(start.length));
  return [[...new Set(choices)].sort(), start];
}
