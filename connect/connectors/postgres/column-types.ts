// Postgres's types as columns of a topic.
import type { Column, ColumnType, PrimitiveKind } from '../../../core/schema/types.ts';
import { type Database, quoteName } from './database.ts';

export const SYSTEM: string = 'postgres';

const NUMERIC = 1700;
const FIRST_USER_OID = 16_384;
/** By oid. Every other type is a STRING of its text. */
const KINDS: Readonly<Record<number, PrimitiveKind>> = {
  16: 'BOOLEAN',
  17: 'BYTES',
  20: 'BIGINT',
  21: 'INTEGER',
  23: 'INTEGER',
  26: 'BIGINT',
  700: 'DOUBLE',
  701: 'DOUBLE',
  1082: 'DATE',
  1083: 'TIME',
  1114: 'TIMESTAMP',
  1184: 'TIMESTAMP',
};

export interface TypeUse {
  readonly typeOid: number;
  readonly modifier: number;
}

export interface PostgresType {
  readonly type: ColumnType;
  /** As DDL spells it. */
  readonly declared: string;
  /** Beneath any domains, and with no length: a cast to `varchar(10)` would cut text short without a word. */
  readonly base: string;
  /** One that every database has, and that holds the same values. */
  readonly builtIn: string;
  /** Its operators are found whatever the search path. */
  readonly isStandard: boolean;
  /** Beneath any domains. */
  readonly isEnum?: boolean;
}

export interface PostgresColumn extends PostgresType {
  readonly name: string;
}

interface TypeFacts {
  readonly declared: string;
  readonly bare: string;
  readonly kind: string;
  readonly baseOid: number;
  readonly baseModifier: number;
  readonly elementOid: number | null;
}

const UNKNOWN: PostgresType = {
  type: { kind: 'STRING' },
  declared: 'text',
  base: 'text',
  builtIn: 'text',
  isStandard: false,
};

/** Names carry their schema whatever the search path. Arrays of boxes have their own delimiter, and stay text. */
const FACTS = `
  SELECT prefix || format_type(t.oid, $2::int) AS declared, prefix || format_type(t.oid, -1) AS bare,
    t.typtype AS kind, t.typbasetype::int8 AS "baseOid", t.typtypmod AS "baseModifier",
    CASE WHEN e.typdelim = ',' THEN e.oid::int8 END AS "elementOid"
  FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
  LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid,
  LATERAL (SELECT CASE WHEN n.nspname <> 'pg_catalog' AND pg_type_is_visible(coalesce(e.oid, t.oid))
    THEN quote_ident(n.nspname) || '.' ELSE '' END AS prefix) qualified
  WHERE t.oid = $1::oid`;

/** Looks each type up once. */
export class TypeCatalog {
  readonly #database: Database;
  readonly #known: Map<string, PostgresType> = new Map();

  constructor(database: Database) {
    this.#database = database;
  }

  async columns<Use extends TypeUse>(uses: readonly Use[]): Promise<(Use & PostgresType)[]> {
    const columns: (Use & PostgresType)[] = [];
    for (const use of uses) columns.push({ ...use, ...(await this.#resolve(use.typeOid, use.modifier)) });
    return columns;
  }

  async #resolve(oid: number, modifier: number): Promise<PostgresType> {
    const key = `${oid}/${modifier}`;
    const type = this.#known.get(key) ?? (await this.#lookUp(oid, modifier));
    this.#known.set(key, type);
    return type;
  }

  async #lookUp(oid: number, modifier: number): Promise<PostgresType> {
    const [facts] = await this.#database.objects<TypeFacts>(FACTS, [String(oid), String(modifier)]);
    // The stream can be older than the type's removal.
    if (!facts) return UNKNOWN;
    const { declared, bare: base, kind, elementOid } = facts;
    if (kind === 'd') return { ...(await this.#resolve(facts.baseOid, facts.baseModifier)), declared };
    if (elementOid !== null) {
      const element = await this.#resolve(elementOid, modifier);
      if (element.type.kind === 'ARRAY') return { ...UNKNOWN, declared, base };
      const type: ColumnType = { kind: 'ARRAY', element: element.type };
      return { type, declared, base, builtIn: `${element.builtIn}[]`, isStandard: element.isStandard };
    }
    if (oid >= FIRST_USER_OID) return { ...UNKNOWN, declared, base, isStandard: kind === 'e', isEnum: kind === 'e' };
    const type = oid === NUMERIC ? decimalType(modifier) : { kind: KINDS[oid] ?? 'STRING' };
    return { type, declared, base, builtIn: declared, isStandard: true };
  }
}

/** A scale that is negative or above the precision has no DECIMAL(p, s). */
function decimalType(modifier: number): ColumnType {
  const precision = (modifier - 4) >> 16;
  const scale = (modifier - 4) & 0xffff;
  return modifier < 4 || scale > precision ? { kind: 'DECIMAL' } : { kind: 'DECIMAL', precision, scale };
}

/** The column as an operand. A domain over an enum has no operators, and the cast still lets an index be used. */
export function comparable(
  { name, isEnum, declared, base }: PostgresColumn,
  mayBeDomain: boolean = declared !== base,
): string {
  return isEnum && mayBeDomain ? `${quoteName(name)}::${base}` : quoteName(name);
}

export function topicColumn({ name, type, declared, builtIn }: PostgresColumn): Column {
  return { name, type, origin: { system: SYSTEM, type: declared, ...(builtIn !== declared && { builtIn }) } };
}

const POSTGRES_NAMES: Readonly<Record<PrimitiveKind, string>> = {
  BOOLEAN: 'boolean',
  INTEGER: 'integer',
  BIGINT: 'bigint',
  DOUBLE: 'double precision',
  STRING: 'text',
  BYTES: 'bytea',
  DATE: 'date',
  TIME: 'time',
  TIMESTAMP: 'timestamptz',
};

/** For a column that does not come from Postgres. */
export function postgresTypeOf(type: ColumnType): string {
  switch (type.kind) {
    case 'DECIMAL':
      return type.precision === undefined ? 'numeric' : `numeric(${type.precision}, ${type.scale ?? 0})`;
    case 'ARRAY':
      return ['ARRAY', 'MAP', 'STRUCT'].includes(type.element.kind) ? 'jsonb' : `${postgresTypeOf(type.element)}[]`;
    case 'MAP':
    case 'STRUCT':
      return 'jsonb';
    default:
      return POSTGRES_NAMES[type.kind];
  }
}
