import { isDeepStrictEqual } from 'node:util';
import type { RecordCursor } from '../../core/client/batch-api.ts';
import type { ByteSpan } from '../../core/common/bytes.ts';
import { present } from '../../core/common/errors.ts';
import type { SchemaLearner } from '../../core/schema/formats/framing.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import type { Row, TopicSchema } from '../../core/schema/types.ts';
import { wholeRow } from '../../core/schema/whole-row.ts';
import { readProgress } from '../../core/steps/progress-log.ts';
import type { StepContext } from '../../core/steps/step.ts';
import type { Upstream } from '../../core/steps/upstream.ts';
import type { RowShape, SinkInput } from '../connector.ts';
import { canonicalRowMatcher, type RowMatcher } from './canonical-json.ts';
import { RegisteredShapes } from './registered-shapes.ts';
import { ROW_TYPE_HEADER, rowTypeKey, storedFormOf } from './row-types.ts';

export interface DecodableShape extends RowShape {
  decode(key: ByteSpan | null, value: ByteSpan | null): Row;
  readonly learn?: SchemaLearner | undefined;
  /** Only where the value alone is the row, in JSON. */
  readonly matchCanonical?: RowMatcher | undefined;
}

export function shapeOf(input: SinkInput, schema: TopicSchema | undefined, evolved: boolean): DecodableShape {
  if (!schema) return { input, evolved, columns: [], key: [], decode: (): Row => [] };
  const { columns, keyColumnCount, decode, learn } = wholeRow(schema);
  const { name, unwrapped } = schema.value.format;
  const matchCanonical =
    keyColumnCount === 0 && name === 'JSON' && !unwrapped ? canonicalRowMatcher(columns) : undefined;
  const key = Array.from({ length: keyColumnCount }, (_, position) => position);
  return { input, evolved, columns, key, decode, learn, matchCanonical };
}

/** Finds the version of the row type that each record of one input was written in. */
export class InputShapes {
  declared: DecodableShape;
  /** By the header's value. Empty where the input is not a source's own table, and is read as declared. */
  readonly #versions: Map<string, DecodableShape> = new Map();
  readonly #sources: Set<string> = new Set();
  #unmarked: DecodableShape;
  #registered: RegisteredShapes | undefined;

  private constructor(input: SinkInput) {
    this.declared = shapeOf(input, input.relation?.schema, false);
    this.#unmarked = this.declared;
  }

  static async open(context: StepContext, input: SinkInput): Promise<InputShapes> {
    const shapes = new InputShapes(input);
    if (!input.relation && input.formats?.value) {
      let evolved = false;
      shapes.#registered = new RegisteredShapes(input, schemasOf(context), (named, schema) =>
        shapeOf(named, schema, evolved),
      );
      shapes.declared = (await shapes.#registered.latest()) ?? shapes.declared;
      evolved = true;
    }
    if (!input.relation) return shapes;
    const declared = storedFormOf(input.relation.schema);
    const writers = context.writersOf(input.topic);
    for (const { name } of writers.filter(({ kind }) => kind === 'source')) {
      const entries = await readProgress(context.log, context.pipeline, name);
      const schemas: TopicSchema[] = [];
      while (entries.has(rowTypeKey(input.topic, schemas.length))) {
        schemas.push(entries.get(rowTypeKey(input.topic, schemas.length)) as TopicSchema);
      }
      if (!schemas.some((schema) => isDeepStrictEqual(schema, declared))) continue;
      // Records of no declared shape may be mirrored ones, whose headers speak of another pipeline's steps.
      if (schemas.every(({ value }) => value.columns.length === 0)) continue;
      shapes.#sources.add(name);
      for (const [version, schema] of schemas.entries()) {
        const shape = isDeepStrictEqual(schema, declared) ? shapes.declared : shapeOf(input, schema, false);
        shapes.#versions.set(`${name}/${version}`, shape);
        if (version === 0 && writers.length === 1) shapes.#unmarked = shape;
      }
    }
    return shapes;
  }

  /** Undefined for a version that has appeared since the start: `learn` fetches it. */
  of(cursor: RecordCursor): DecodableShape | undefined {
    if (this.#registered) return this.#registered.of(cursor);
    if (cursor.headerCount === 0 || this.#sources.size === 0) return this.#unmarked;
    const mark = markOf(cursor);
    if (mark === undefined) return this.#unmarked;
    return this.#versions.get(mark) ?? (this.#sources.has(mark.split('/')[0] ?? '') ? undefined : this.declared);
  }

  /** A dead letter has lost the header that names its version, but its bytes may name their schema. */
  async ofLetter(cursor: RecordCursor): Promise<DecodableShape> {
    return (await this.#registered?.learn(cursor)) ?? this.declared;
  }

  async learn(cursor: RecordCursor, upstream: Upstream): Promise<DecodableShape> {
    if (this.#registered) return this.#registered.learn(cursor);
    const mark = present(markOf(cursor), 'row type header');
    const [source = '', version] = mark.split('/');
    const schema = await upstream.entry(source, rowTypeKey(cursor.topic, Number(version)));
    const shape = shapeOf(this.declared.input, present(schema, `row type ${mark}`) as TopicSchema, true);
    this.#versions.set(mark, shape);
    return shape;
  }
}

function markOf(cursor: RecordCursor): string | undefined {
  const header = cursor.headers().find(({ key }) => key === ROW_TYPE_HEADER);
  return header?.value ? Buffer.from(header.value).toString() : undefined;
}
