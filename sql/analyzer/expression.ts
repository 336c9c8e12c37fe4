import { SqlError } from '../errors.ts';
import type { AggregateFunction, Aggregation, ScalarFunction } from '../functions/declaration.ts';
import { type Argument, bindCall } from '../functions/overloads.ts';
import { overDistinct } from '../functions/tally.ts';
import { LIMITS, limitExceeded } from '../limits.ts';
import { millisecondsOfUnit } from '../parser/query.ts';
import type { Expression, ExpressionOf } from '../parser/syntax.ts';
import type { Settings } from '../settings.ts';
import { adaptedAll } from './coerce.ts';
import { buildArray, buildMap, buildStruct } from './constructors.ts';
import { cast, comparison, required, unified } from './convert.ts';
import { describeAll } from './describe.ts';
import { numberLiteral } from './literals.ts';
import type { Mistakes } from './mistakes.ts';
import { matches, repeatedNames } from './names.ts';
import { arithmetic, distinct, field, like, signed, subscript } from './operators.ts';
import { inputOf, type Scope } from './scope.ts';
import { constant, folded, type Typed } from './typed.ts';
import { BOOLEAN, INTEGER, NULL, resolveType, type SqlType, STRING } from './types.ts';

/** What SELECT and HAVING can use in a query that aggregates, besides columns. */
export interface GroupValues {
  windowBound(column: ExpressionOf<'column'>): Typed | undefined;
  aggregate(name: string, label: string, aggregation: Aggregation, offset: number): Typed;
}

/** Where an expression stands decides which functions it can call. */
export interface Place {
  /** For messages. */
  readonly name: string;
  readonly group?: GroupValues | undefined;
  /** Takes a table function's ARRAY, and gives its element in each row. */
  readonly explode?: ((array: Typed, offset: number) => Typed) | undefined;
}

/** Resolves an expression's names and checks its types. */
export class ExpressionAnalyzer {
  readonly #scope: Scope;
  readonly #mistakes: Mistakes;
  readonly #settings: Settings;
  #place: Place;
  #height: number = 0;
  /** Those of the enclosing lambdas, from the outermost. */
  #parameters: readonly { readonly name: string; readonly type: SqlType }[] = [];

  constructor(scope: Scope, mistakes: Mistakes, place: Place | string) {
    this.#scope = scope;
    this.#mistakes = mistakes;
    this.#settings = scope.environment.settings;
    this.#place = typeof place === 'string' ? { name: place } : place;
  }

  analyze(expression: Expression): Typed {
    if (this.#height >= LIMITS.height) {
      throw limitExceeded(expression.offset, `This expression has more than ${LIMITS.height} levels of operators.`);
    }
    this.#height++;
    try {
      return folded(this.#node(expression), expression.offset);
    } finally {
      this.#height--;
    }
  }

  /** Where a type is wanted, an ARRAY that has no element to give it one takes that. */
  towards(expression: Expression, type: SqlType): Typed {
    if (expression.kind !== 'array' || type.kind !== 'ARRAY') return this.analyze(expression);
    const items = this.#mistakes.each(expression.operands, (item) => this.towards(item, type.element));
    if (items.every((item) => item.type.kind === 'NULL')) return constant(type, Array(items.length).fill(null));
    return folded(buildArray(items, expression.offset), expression.offset);
  }

  condition(expression: Expression, what: string): Typed {
    return required(this.analyze(expression), BOOLEAN, expression.offset, what);
  }

  #each<const Expressions extends readonly Expression[]>(
    expressions: Expressions,
  ): { [Index in keyof Expressions]: Typed } {
    const analyzed = this.#mistakes.each(expressions, (expression) => this.analyze(expression));
    return analyzed as { [Index in keyof Expressions]: Typed };
  }

  #node(expression: Expression): Typed {
    const { offset } = expression;
    switch (expression.kind) {
      case 'null':
        return constant(NULL, null);
      case 'boolean':
        return constant(BOOLEAN, expression.value);
      case 'string':
        return constant(STRING, expression.value);
      case 'number':
        return numberLiteral(expression.text, offset);
      case 'column':
        return this.#column(expression);
      case 'placeholder': {
        const bound = this.#scope.environment.placeholders?.[expression.position];
        if (bound) return bound;
        throw new SqlError('SQL_INVALID', offset, `No value was given for parameter ${expression.position + 1}.`);
      }
      case 'array':
        return buildArray(this.#each(expression.operands), offset);
      case 'map':
        return buildMap(this.#each(expression.operands), offset);
      case 'struct':
        return buildStruct(expression.names, this.#each(expression.operands));
      case 'lambda':
        throw new SqlError(
          'SQL_INVALID',
          offset,
          'A lambda cannot stand here.',
          'Give it to TRANSFORM, FILTER or REDUCE.',
        );
      case 'sign':
        return signed(expression.operator, this.analyze(expression.operand), offset);
      case 'not':
        return { kind: 'not', type: BOOLEAN, operands: [this.condition(expression.operand, 'The operand of NOT')] };
      case 'isNull':
        return { kind: 'isNull', type: BOOLEAN, operands: [this.analyze(expression.operand)] };
      case 'logical': {
        const what = `Each side of ${expression.operator}`;
        const operands = this.#mistakes.each(expression.operands, (operand) => this.condition(operand, what));
        return { kind: expression.operator === 'AND' ? 'and' : 'or', type: BOOLEAN, operands };
      }
      case 'arithmetic':
        return arithmetic(
          expression.operator,
          ...this.#each([expression.left, expression.right]),
          offset,
          this.#settings.ksqldb,
        );
      case 'comparison':
        if (expression.left.kind === 'null' || expression.right.kind === 'null') {
          throw new SqlError(
            'SQL_INVALID',
            offset,
            'A comparison with NULL is never true.',
            'Write IS NULL or IS NOT NULL.',
          );
        }
        return this.#twoValued(
          comparison(expression.operator, ...this.#each([expression.left, expression.right]), offset),
        );
      case 'distinct':
        return distinct(...this.#each([expression.left, expression.right]), offset);
      case 'between': {
        const [operand, low, high] = this.#each([expression.operand, expression.low, expression.high]);
        const within = withSubject(operand, (subject) => ({
          kind: 'and',
          type: BOOLEAN,
          operands: [comparison('>=', subject, low, offset), comparison('<=', subject, high, offset)],
        }));
        return this.#twoValued(within);
      }
      case 'in': {
        const [operand, ...given] = this.#each([expression.operand, ...expression.choices]);
        const keepsText = operand.kind === 'input' && operand.isMillis;
        const [lead, ...choices] = (keepsText ? [operand, ...given] : adaptedAll([operand, ...given], offset)) as [
          Typed,
          ...Typed[],
        ];
        const among = withSubject(lead, (subject) => ({
          kind: 'or',
          type: BOOLEAN,
          operands: this.#equalities(subject, choices, expression.choices),
        }));
        return this.#twoValued(among);
      }
      case 'like':
        return like(...this.#each([expression.operand, expression.pattern]), expression.escape, offset);
      case 'case':
        return this.#case(expression);
      case 'cast': {
        const resolve = (): SqlType => resolveType(expression.type, this.#scope.environment.types);
        if (expression.operand.kind === 'array') {
          const type = resolve();
          return cast(this.towards(expression.operand, type), type, offset, this.#settings.ksqldb);
        }
        const [operand, type] = this.#mistakes.all(() => this.analyze(expression.operand), resolve);
        return cast(operand, type, offset, this.#settings.ksqldb);
      }
      case 'field':
        return field(this.analyze(expression.operand), expression.name, offset);
      case 'subscript':
        return subscript(...this.#each([expression.operand, expression.index]), offset);
      case 'call':
        return this.#call(expression);
    }
  }

  #column(column: ExpressionOf<'column'>): Typed {
    const position = column.qualifier ? -1 : this.#parameters.findLastIndex(({ name }) => matches(column.name, name));
    const parameter = this.#parameters[position];
    if (parameter) return { kind: 'parameter', type: parameter.type, position };
    const special = this.#place.group?.windowBound(column) ?? this.#scope.joinKey(column)?.expression;
    return special ?? inputOf(this.#scope.resolve(column).column, column.offset);
  }

  /** In ksqlDB a comparison with NULL is false. */
  #twoValued(condition: Typed): Typed {
    if (!this.#settings.ksqldb) return condition;
    return { kind: 'coalesce', type: BOOLEAN, operands: [condition, constant(BOOLEAN, false)] };
  }

  #equalities(subject: Typed, choices: readonly Typed[], written: readonly Expression[]): Typed[] {
    return this.#mistakes.each(written, ({ offset }, index) =>
      comparison('=', subject, choices[index] as Typed, offset),
    );
  }

  #case({ operand, branches, otherwise, offset }: ExpressionOf<'case'>): Typed {
    const whens = branches.map(({ when }) => when);
    const outcomes = [...branches.map(({ result }) => result), otherwise ?? ({ kind: 'null', offset } as const)];
    const [subject, tests, results] = this.#mistakes.all(
      () => operand && this.analyze(operand),
      () => this.#mistakes.each(whens, (when) => (operand ? this.analyze(when) : this.condition(when, 'WHEN'))),
      () => unified(this.#each(outcomes), offset, 'The results of a CASE'),
    );
    const last = results.at(-1) as Typed;
    const choose = (conditions: readonly Typed[]): Typed => ({
      kind: 'case',
      type: last.type,
      operands: [...conditions.flatMap((condition, index) => [condition, results[index] as Typed]), last],
    });
    return subject ? withSubject(subject, (value) => choose(this.#equalities(value, tests, whens))) : choose(tests);
  }

  #call(call: ExpressionOf<'call'>): Typed {
    const { offset, star } = call;
    const declaration = this.#scope.environment.functions.find(call.name, offset);
    const { name, kind } = declaration;
    if (star && (declaration.kind !== 'aggregate' || !declaration.countsRows)) {
      throw new SqlError('SQL_INVALID', offset, `${name} cannot take *.`, 'Name a column.');
    }
    if (declaration.kind === 'aggregate') return this.#aggregate(declaration, call);
    if (call.distinct)
      throw new SqlError('SQL_INVALID', offset, `${name} is no aggregate, so it cannot take DISTINCT.`);
    if (kind === 'scalar') return this.#scalar(declaration, call);
    const { explode } = this.#place;
    if (!explode) {
      const hint = 'Table functions go in the SELECT of a query over a stream that does not aggregate.';
      throw new SqlError('SQL_INVALID', offset, `${name} cannot be used in ${this.#place.name}.`, hint);
    }
    return explode(
      this.#within({ name: 'another table function' }, () => this.#scalar(declaration, call)),
      offset,
    );
  }

  #scalar(declaration: ScalarFunction, { operands, offset }: ExpressionOf<'call'>): Typed {
    const given = this.#mistakes.each(operands, (operand, index): Argument => {
      if (operand.kind === 'lambda') return this.#lambda(operand);
      return declaration.overloads[0]?.parameters[index] === 'UNIT' ? unitOf(operand) : this.analyze(operand);
    });
    return bindCall(declaration, given, { offset, settings: this.#settings, overTable: false }).bound;
  }

  #aggregate(declaration: AggregateFunction, call: ExpressionOf<'call'>): Typed {
    const { offset } = call;
    const { name } = declaration;
    const { group } = this.#place;
    if (!group) {
      const hint = 'Aggregate functions go in SELECT or HAVING.';
      throw new SqlError('SQL_INVALID', offset, `${name} cannot be used in ${this.#place.name}.`, hint);
    }
    const everyRow = declaration.countsRows && call.operands.length === 0;
    const given = everyRow
      ? [constant(BOOLEAN, true)]
      : this.#within({ name: 'another aggregate function' }, () => this.#each(call.operands));
    const overTable = this.#scope.isTable && !call.distinct;
    const { operands, bound } = bindCall(declaration, given, { offset, settings: this.#settings, overTable });
    const label = `${name}(${call.distinct ? 'DISTINCT ' : ''}${describeAll(operands)})`;
    return group.aggregate(name, label, call.distinct ? overDistinct(bound, offset) : bound, offset);
  }

  #lambda({ parameters, operand, offset }: ExpressionOf<'lambda'>): Argument {
    const [repeated] = repeatedNames(parameters, 'parameter', 'Rename one.');
    if (repeated) throw repeated;
    return {
      kind: 'untypedLambda',
      arity: parameters.length,
      offset,
      analyze: (types, convert) => {
        const outer = this.#parameters;
        const own = parameters.map(({ text }, index) => ({ name: text, type: types[index] as SqlType }));
        const body = convert(this.#within(this.#place, () => this.analyze(operand), [...outer, ...own]));
        return {
          kind: 'lambda',
          type: body.type,
          positions: own.map((_, index) => outer.length + index),
          operands: [body],
        };
      },
    };
  }

  /** The operands of aggregate and table functions are computed apart, so by default they see no lambda's parameters. */
  #within<Result>(
    place: Place,
    work: () => Result,
    parameters: readonly { name: string; type: SqlType }[] = [],
  ): Result {
    const before = [this.#place, this.#parameters] as const;
    [this.#place, this.#parameters] = [place, parameters];
    try {
      return work();
    } finally {
      [this.#place, this.#parameters] = before;
    }
  }
}

function unitOf(expression: Expression): Typed {
  const unitMs =
    expression.kind === 'column' && !expression.qualifier ? millisecondsOfUnit(expression.name.text) : undefined;
  if (unitMs !== undefined) return constant(INTEGER, unitMs);
  const hint = 'Write MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS, with no quotes.';
  throw new SqlError('SQL_TYPE', expression.offset, 'Expected a unit of time.', hint);
}

/** For an operand that is used several times. Only one that takes computing is kept in a variable. */
function withSubject(operand: Typed, use: (subject: Typed) => Typed): Typed {
  if (operand.kind === 'constant' || operand.kind === 'input') return use(operand);
  const body = use({ kind: 'subject', type: operand.type });
  return { kind: 'with', type: body.type, operands: [operand, body] };
}
