/** Each column's heading, and its least width. */
export type Columns = Readonly<Record<string, number>>;
export type Cell = string | number | undefined;

/** After an empty line, as Kafka prints tables. A missing value is a hyphen, so that columns can be counted. */
export function tableLines(columns: Columns, rows: readonly (readonly Cell[])[]): string[] {
  const table = [Object.keys(columns), ...rows.map((row) => row.map((cell) => String(cell ?? '') || '-'))];
  const widths = Object.values(columns).map((least, column) =>
    table.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), least),
  );
  const lineOf = (row: readonly string[]): string => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(' ');
  return ['', ...table.map((row) => lineOf(row).trimEnd())];
}
