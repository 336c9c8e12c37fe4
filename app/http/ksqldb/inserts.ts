// POST /inserts-stream: a line that names the target, then a row on each line. A row is acknowledged once durable.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { linesOf } from '../../../sql/client/lines.ts';
import type { SqlService } from '../../../sql/engine/service.ts';
import { MAX_BODY_BYTES } from '../router.ts';
import { ksqlError } from './errors.ts';
import { badRequest, parseBody, textField } from './request.ts';
import { type Framing, write } from './respond.ts';

function isBlank(line: Buffer): boolean {
  return line.every((byte) => byte === 0x20 || byte === 0x09 || byte === 0x0d);
}

export async function insertRows(
  engine: SqlService,
  request: IncomingMessage,
  response: ServerResponse,
  { contentType, start, between, after, end }: Framing,
): Promise<void> {
  let insert: Awaited<ReturnType<SqlService['inserter']>> | undefined;
  let sequence = 0;
  const item = (value: unknown): string => `${sequence > 0 ? between : ''}${JSON.stringify(value)}${after}`;
  try {
    // The connection has to outlive a bad row, to carry its refusal.
    for await (const lines of linesOf(request.iterator({ destroyOnReturn: false }), MAX_BODY_BYTES)) {
      if (!insert) {
        insert = await engine.inserter(textField(parseBody(lines.shift() as Buffer), 'target'));
        response.writeHead(200, { 'content-type': contentType }).flushHeaders();
        if (start) await write(response, start);
      }
      const { count, error } = await insert(lines.filter((line) => !isBlank(line)));
      let acknowledgements = '';
      for (const last = sequence + count; sequence < last; sequence++) {
        acknowledgements += item({ status: 'ok', seq: sequence });
      }
      if (count > 0) await write(response, acknowledgements);
      if (error) throw error;
    }
    if (!insert) throw badRequest('The body must start with a line such as {"target": "orders"}.');
    response.end(end);
  } catch (error) {
    request.resume();
    if (!insert) throw error;
    response.end(`${item({ status: 'error', seq: sequence, ...ksqlError(error) })}${end}`);
  }
}
