import { parse } from 'lossless-json';

/** For JSON whose numbers end up as text. One that JavaScript would round or respell is given as its text at once. */
export function parseSettings(json: string): unknown {
  const parseNumber = (text: string): number | string => (String(Number(text)) === text ? Number(text) : text);
  return parse(json, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
}
