// Lays a graph out in columns, from left to right. An edge that passes a column takes a slot in it, so that it never
// runs behind a box.

const [COLUMN_GAP, ROW_GAP, MARGIN, SWEEPS] = [38, 26, 14, 4];

export interface Box {
  readonly id: string;
  readonly width: number;
  readonly height: number;
}

export interface Link {
  readonly from: string;
  readonly to: string;
}

export interface Spot {
  readonly x: number;
  readonly y: number;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** The top left of each box. */
  readonly corners: ReadonlyMap<string, Spot>;
  /** In the order of the links. */
  readonly routes: readonly (readonly Spot[])[];
}

interface Slot extends Omit<Box, 'id'> {
  readonly before: Slot[];
  readonly after: Slot[];
  column: number;
  /** Of its middle. */
  y: number;
}

function newSlot(width: number, height: number, column: number): Slot {
  return { width, height, before: [], after: [], column, y: 0 };
}

/** A link that closes a cycle is passed over. */
function columnsOf(boxes: readonly Box[], links: readonly Link[]): Map<string, number> {
  const columns = new Map<string, number>();
  const visit = (id: string): number => {
    const known = columns.get(id);
    if (known !== undefined) return known;
    columns.set(id, -1);
    const column = Math.max(-1, ...links.filter(({ to }) => to === id).map(({ from }) => visit(from))) + 1;
    columns.set(id, column);
    return column;
  };
  for (const { id } of boxes) visit(id);
  return columns;
}

/** Puts each slot as near to its neighbours as the others allow. Slots that would overlap move as one block. */
function settle(column: Slot[], side: 'before' | 'after'): void {
  for (const slot of column) {
    if (slot[side].length > 0) slot.y = slot[side].reduce((sum, { y }) => sum + y, 0) / slot[side].length;
  }
  column.sort((upper, lower) => upper.y - lower.y);
  const blocks: { slots: Slot[]; top: number; height: number }[] = [];
  for (const slot of column) {
    let block = { slots: [slot], top: slot.y - slot.height / 2, height: slot.height + ROW_GAP };
    for (let above = blocks.at(-1); above && above.top + above.height > block.top; above = blocks.at(-1)) {
      const slots = [...above.slots, ...block.slots];
      const top = (above.top * above.slots.length + (block.top - above.height) * block.slots.length) / slots.length;
      block = { slots, top, height: above.height + block.height };
      blocks.pop();
    }
    blocks.push(block);
  }
  for (let { slots, top } of blocks) {
    for (const slot of slots) {
      slot.y = top + slot.height / 2;
      top += slot.height + ROW_GAP;
    }
  }
}

export function layOut(boxes: readonly Box[], links: readonly Link[]): Layout {
  const depths = columnsOf(boxes, links);
  const slots = new Map(boxes.map(({ id, width, height }) => [id, newSlot(width, height, depths.get(id) ?? 0)]));
  const chains = links.map(({ from, to }): Slot[] => {
    const [first, last] = [slots.get(from), slots.get(to)];
    if (!first || !last) return [];
    const length = Math.max(0, last.column - first.column - 1);
    const chain = [first, ...Array.from({ length }, (_, index) => newSlot(0, 0, first.column + index + 1)), last];
    chain.reduce((left, right) => {
      left.after.push(right);
      right.before.push(left);
      return right;
    });
    return chain;
  });
  const all = [...new Set([...slots.values(), ...chains.flat()])];
  const length = Math.max(0, ...depths.values()) + 1;
  const columns = Array.from({ length }, (_, index) => all.filter(({ column }) => column === index));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns) settle(column, 'before');
    for (const column of columns.toReversed()) settle(column, 'after');
  }
  for (const column of columns) settle(column, 'before');

  const widths = columns.map((column) => Math.max(0, ...column.map(({ width }) => width)));
  const leftOf = (column: number): number =>
    widths.slice(0, column).reduce((sum, width) => sum + width + COLUMN_GAP, MARGIN);
  const top = all.reduce((least, { y, height }) => Math.min(least, y - height / 2), Infinity) - MARGIN;
  const bottom = all.reduce((most, { y, height }) => Math.max(most, y + height / 2), -Infinity) + MARGIN;
  const sidesOf = ({ column, width, y }: Slot): Spot[] =>
    [0, width || (widths[column] ?? 0)].map((across) => ({ x: leftOf(column) + across, y: y - top }));
  return {
    width: leftOf(length) - COLUMN_GAP + MARGIN,
    height: bottom - top,
    corners: new Map(
      [...slots].map(([id, { column, y, height }]) => [id, { x: leftOf(column), y: y - height / 2 - top }]),
    ),
    routes: chains.map((chain) => chain.flatMap(sidesOf).slice(1, -1)),
  };
}
