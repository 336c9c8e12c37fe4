import { parseWithNumbers, refuseNesting } from '../../core/schema/formats/schema-json.ts';

const MAX_DEPTH = 64;

/** For JSON whose numbers end up as text. One that JavaScript would round or respell is given as its text at once. */
export function parseSettings(json: string): unknown {
  refuseNesting(json, MAX_DEPTH);
  return parseWithNumbers(json, (text) => (String(Number(text)) === text ? Number(text) : text));
}
