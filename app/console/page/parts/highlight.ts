import { type Child, html } from '../dom.ts';

const PIECES = /(--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|'[^']*'?|`[^`]*`?|"[^"]*"?|[\p{L}\p{N}_]+)/u;
/** A longer script is shown plain, so that typing stays quick. */
const MAX_CHARACTERS = 20_000;

/** `keywords` are in upper case. */
export function highlighted(sql: string, keywords: ReadonlySet<string>): Child {
  if (sql.length > MAX_CHARACTERS) return sql;
  const styleOf = (piece: string): string | undefined => {
    if (/^(--|\/\*)/.test(piece)) return 'muted';
    if (piece.startsWith("'")) return 'string';
    return /^\d/.test(piece) ? 'literal' : keywords.has(piece.toUpperCase()) ? 'name' : undefined;
  };
  return sql
    .split(PIECES)
    .map((piece, index) => (index % 2 === 0 ? piece : html('span', { class: styleOf(piece) }, piece)));
}
