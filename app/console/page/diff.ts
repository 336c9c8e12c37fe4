/** The lines that stand side by side. One that is alone was removed or added. */
export type LinePair = readonly [before: string | undefined, after: string | undefined];

/** Past this, the part between the common start and end is shown as replaced whole. */
const MAX_CELLS = 4_000_000;

function align(before: readonly string[], after: readonly string[]): LinePair[] {
  const width = after.length + 1;
  const common = new Uint16Array(before.length * after.length > MAX_CELLS ? 0 : (before.length + 1) * width);
  const at = (left: number, right: number): number => common[left * width + right] ?? 0;
  for (let left = before.length - 1; left >= 0 && common.length > 0; left--) {
    for (let right = after.length - 1; right >= 0; right--) {
      const isSame = before[left] === after[right];
      common[left * width + right] = isSame
        ? at(left + 1, right + 1) + 1
        : Math.max(at(left + 1, right), at(left, right + 1));
    }
  }
  const pairs: LinePair[] = [];
  for (let [left, right] = [0, 0]; left < before.length || right < after.length; ) {
    const isRemoved = right === after.length || (left < before.length && at(left + 1, right) >= at(left, right + 1));
    if (before[left] === after[right]) pairs.push([before[left++], after[right++]]);
    else pairs.push(isRemoved ? [before[left++], undefined] : [undefined, after[right++]]);
  }
  return pairs;
}

export function compareLines(before: readonly string[], after: readonly string[]): LinePair[] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const same = (line: string): LinePair => [line, line];
  return [
    ...before.slice(0, head).map(same),
    ...align(before.slice(head, before.length - tail), after.slice(head, after.length - tail)),
    ...before.slice(before.length - tail).map(same),
  ];
}
