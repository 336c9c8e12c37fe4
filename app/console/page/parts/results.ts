// The rows of one statement, as a table and, where they have windows, as a chart.
import { type Child, html } from '../dom.ts';
import { count, counted, measured, time } from '../format.ts';
import { membersOf } from '../json.ts';
import { chart, type Reading } from './chart.ts';
import { type Column, choice, field, table } from './widgets.ts';

export const MAX_RESULT_ROWS: number = 500;
const MAX_LINES = 6;
const MAX_CELL_CHARACTERS = 2000;
const NUMBERS = ['INTEGER', 'BIGINT', 'DOUBLE', 'DECIMAL'];

export interface ResultColumn {
  readonly name: string;
  readonly type: { readonly kind: string };
  readonly key: boolean;
}

export interface ResultHeader {
  readonly kind: string;
  readonly columns: readonly ResultColumn[];
  readonly endless: boolean;
  readonly message?: string;
  readonly session?: object;
}

/** As text, with every digit. */
type Cells = readonly (string | null)[];

function isBound({ name }: ResultColumn): boolean {
  return /^_*window_?(start|end)$/i.test(name);
}

function cellOf(json: string | undefined): string | null {
  if (json === undefined || json === 'null') return null;
  const text: string = json.startsWith('"') ? JSON.parse(json) : json;
  return text.length > MAX_CELL_CHARACTERS ? `${text.slice(0, MAX_CELL_CHARACTERS)}…` : text;
}

export class Results {
  readonly header: ResultHeader;
  received: number = 0;
  /** A table's rows are held by key, so that an update replaces its row. */
  readonly #rows: Map<string | number, Cells> = new Map();
  #charted: number | undefined;

  constructor(header: ResultHeader) {
    this.header = header;
  }

  /** Takes `{"row":{"0":…}}`, or the same under `deleted`. */
  add(line: string): void {
    const { columns, kind } = this.header;
    const isDeleted = line.startsWith('{"deleted"');
    const members = membersOf(line.slice(line.indexOf(':') + 1, -1));
    const cells = columns.map((_, index) => cellOf(members.get(String(index))));
    const key = columns.flatMap((column, index) => (column.key ? [members.get(String(index))] : []));
    const identity = kind === 'push' && key.length > 0 ? key.join() : this.received;
    this.received++;
    if (isDeleted) this.#rows.delete(identity);
    else this.#rows.set(identity, cells);
    for (const oldest of this.#rows.keys()) {
      if (this.#rows.size <= MAX_RESULT_ROWS) break;
      this.#rows.delete(oldest);
    }
  }

  get summary(): string {
    const { size } = this.#rows;
    return counted(size, 'row') + (this.received > size ? ` from ${count(this.received)} received` : '');
  }

  render(redraw: () => void): Child {
    const rows = [...this.#rows.values()];
    const columns = this.header.columns.map((column, index): Column<Cells> => {
      const isTime = isBound(column) && column.type.kind === 'BIGINT';
      const cell = ({ [index]: text = null }: Cells): Child => {
        if (text === null) return html('span', { class: 'muted' }, 'null');
        return isTime ? html('span', { title: text }, time(Number(text))) : text;
      };
      return [column.name, cell, NUMBERS.includes(column.type.kind) && !isTime ? 'number' : 'code'];
    });
    return [
      html('div', {}, rows.length > 0 && this.#chart(rows, redraw)),
      columns.length > 0 && table(columns, this.header.endless ? rows.toReversed() : rows),
    ];
  }

  #chart(rows: readonly Cells[], redraw: () => void): Child {
    const columns = this.header.columns.map((column, index) => ({ ...column, index }));
    const bounds = columns.filter(isBound);
    const others = columns.filter((column) => !bounds.includes(column));
    const measures = others.filter(({ key, type }) => !key && NUMBERS.includes(type.kind));
    const measure = measures.find(({ index }) => index === this.#charted) ?? measures[0];
    const [bound] = bounds;
    if (!bound || !measure) return undefined;
    const names = others.filter(({ key, type }) => key || (type.kind === 'STRING' && !others.some((each) => each.key)));
    const series = new Map<string, Map<number, number | undefined>>();
    for (const cells of rows) {
      const [at, value] = [cells[bound.index] ?? '', cells[measure.index]];
      const atMs = /^-?\d+$/.test(at) ? Number(at) : Date.parse(at.endsWith('Z') ? at : `${at}Z`);
      const name = names.map(({ index }) => cells[index] ?? 'null').join(', ') || measure.name;
      if (!Number.isNaN(atMs))
        series.set(name, (series.get(name) ?? new Map()).set(atMs, value ? Number(value) : undefined));
    }
    const lines = [...series.keys()]
      .sort()
      .slice(0, MAX_LINES)
      .map((name) => {
        return {
          name,
          readings: [...(series.get(name) ?? [])].sort(([left], [right]) => left - right) satisfies Reading[],
        };
      });
    const times = lines.flatMap(({ readings }) => readings.map(([atMs]) => atMs));
    if (times.length === 0) return undefined;
    const onchange = ({ target }: Event): void => {
      this.#charted = Number((target as HTMLSelectElement).value);
      redraw();
    };
    const options = measures.map(({ index, name }) => [String(index), name] as const);
    const title = `${measure.name} by window${series.size > MAX_LINES ? `, ${MAX_LINES} of ${count(series.size)} keys` : ''}`;
    return html(
      'div',
      { class: 'result-chart' },
      chart({ title, lines, fromMs: Math.min(...times), toMs: Math.max(...times), width: 880, format: measured }),
      measures.length > 1 && field('Chart', choice(options, String(measure.index), { onchange })),
    );
  }
}
