// Values as text in columns of a terminal.
import { isNumeric } from '../../../core/schema/plain-text.ts';
import { textFormatter } from '../../../core/schema/text.ts';
import type { Column, Row } from '../../../core/schema/types.ts';

const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60\p{Emoji_Presentation}]/u;
const INVISIBLE = /[\p{Mn}\p{Cf}]/u;

/** Rows hold other people's data, which must not be able to steer the terminal or reorder a line. */
export function escaped(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (control) => {
    const short = JSON.stringify(control).slice(1, -1);
    return short === control ? `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}` : short;
  });
}

function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  let width = 0;
  for (const character of text) width += INVISIBLE.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  return width;
}

export function clipped(line: string, width: number): string {
  if (widthOf(line) <= width) return line;
  let kept = '';
  let used = 1;
  for (const character of line) {
    used += widthOf(character);
    if (used > width) break;
    kept += character;
  }
  return `${kept}…`;
}

/** Lays rows out in columns that only ever grow. */
export class Grid {
  readonly #columns: readonly Column[];
  readonly #formatters: readonly ReturnType<typeof textFormatter>[];
  readonly #names: readonly string[];
  readonly #widths: number[];

  constructor(columns: readonly Column[]) {
    this.#columns = columns;
    this.#formatters = columns.map(({ type }) => textFormatter(type));
    this.#names = columns.map(({ name }) => escaped(name));
    this.#widths = this.#names.map(widthOf);
  }

  cells(values: Row): string[] {
    return this.#formatters.map((format, index) => {
      const value = values[index] ?? null;
      return value === null ? 'NULL' : escaped(format(value));
    });
  }

  fit(rows: readonly (readonly string[])[]): void {
    const widths = this.#widths;
    for (const cells of rows) {
      for (const [index, cell] of cells.entries()) widths[index] = Math.max(widths[index] ?? 0, widthOf(cell));
    }
  }

  heading(): string[] {
    return [this.line(this.#names), this.#widths.map((width) => '-'.repeat(width)).join('-+-')];
  }

  line(cells: readonly string[]): string {
    const padded = cells.map((cell, index) => {
      const padding = ' '.repeat(Math.max((this.#widths[index] ?? 0) - widthOf(cell), 0));
      if (isNumeric(this.#columns[index]?.type)) return padding + cell;
      return index === cells.length - 1 ? cell : cell + padding;
    });
    return padded.join(' | ');
  }
}
