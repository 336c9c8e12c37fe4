// JSON is laid out and taken apart as text. Parsing it would round big numbers and drop a decimal's zeros.

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const MAX_INDENT = 20;

export function tokensOf(json: string): string[] {
  return json.match(TOKENS) ?? [];
}

const opens = (token: string | undefined): boolean => token === '{' || token === '[';
const closes = (token: string | undefined): boolean => token === '}' || token === ']';

export function indented(json: string): string {
  let depth = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(Math.max(depth, 0), MAX_INDENT))}`;
  const pieces = tokensOf(json).map((token, index, all) => {
    depth += Number(opens(token)) - Number(closes(token));
    if (opens(token)) return closes(all[index + 1]) ? token : token + newLine();
    if (closes(token)) return opens(all[index - 1]) ? token : newLine() + token;
    return token === ',' ? token + newLine() : token === ':' ? ': ' : token;
  });
  return pieces.join('');
}

/** An object's members, each as JSON. */
export function membersOf(json: string): Map<string, string> {
  const members = new Map<string, string>();
  let depth = 0;
  let member: string[] = [];
  for (const token of [...tokensOf(json).slice(1, -1), ',']) {
    depth += Number(opens(token)) - Number(closes(token));
    if (depth > 0 || token !== ',') member.push(token);
    else if (member[0] !== undefined) {
      members.set(JSON.parse(member[0]), member.slice(2).join(''));
      member = [];
    }
  }
  return members;
}
