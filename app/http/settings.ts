import { parse } from 'lossless-json';

const MAX_DEPTH = 64;

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(levels - 1, inner));
}

/** For JSON whose numbers end up as text. One that JavaScript would round or respell is given as its text at once. */
export function parseSettings(json: string): unknown {
  const parseNumber = (text: string): number | string => (String(Number(text)) === text ? Number(text) : text);
  const settings = parse(json, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
  if (isDeeperThan(MAX_DEPTH, settings)) throw new RangeError(`It nests deeper than ${MAX_DEPTH} levels.`);
  return settings;
}
